import { createHmac, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { CompactEncrypt, compactDecrypt, exportJWK, generateKeyPair, importJWK } from "jose";

/** All ciphertext is JSON Web Encryption (RFC 7516) with AES-256-GCM. Keys are passed around as text. */

const enc = "A256GCM";
const agreement = "ECDH-ES";

/** A 256-bit hash that cannot be computed, or guessed against, without the salt. It also serves as a key. */
export function keyedHash(salt: string, purpose: string, content: string): string {
  return createHmac("sha256", salt).update(`${purpose}\0`).update(content).digest("base64url");
}

/** Compresses, and then encrypts with a 256-bit key. */
export async function encrypt(text: string, key: string): Promise<string> {
  const message = new CompactEncrypt(await promisify(gzip)(text)).setProtectedHeader({ alg: "dir", enc });
  return message.encrypt(Buffer.from(key, "base64url"));
}

/** Throws if the key is wrong or the ciphertext was changed, or if the text has more than `maxBytes`. */
export async function decrypt(ciphertext: string, key: string, maxBytes?: number): Promise<string> {
  const { plaintext } = await compactDecrypt(ciphertext, Buffer.from(key, "base64url"));
  return (await promisify(gunzip)(plaintext, { maxOutputLength: maxBytes })).toString();
}

/** An agent's private key, as a JSON Web Key. */
export async function newPrivateKey(): Promise<string> {
  const { privateKey } = await generateKeyPair(agreement, { crv: "P-256", extractable: true });
  return JSON.stringify(await exportJWK(privateKey));
}

export function publicKeyOf(privateKey: string): string {
  const { kty, crv, x, y } = JSON.parse(privateKey);
  return JSON.stringify({ kty, crv, x, y });
}

export type ImportedKey = Awaited<ReturnType<typeof importJWK>>;

/** Throws if the text is no key. */
export async function importKey(key: string): Promise<ImportedKey> {
  return importJWK(JSON.parse(key), agreement);
}

/** Encrypts chunks' keys so that only one agent can read them. */
export type KeyWrapper = (keys: readonly string[]) => Promise<string>;

export function wrapKeys(keys: readonly string[], publicKey: ImportedKey): Promise<string> {
  return new CompactEncrypt(bytesOf(keys)).setProtectedHeader({ alg: agreement, enc }).encrypt(publicKey);
}

/**
 * A key agreement costs ten times as much as the rest of a wrap, so this makes only one, for a random session key. Each
 * result is that key as `wrapKeys` gives it, a space, and the chunks' keys encrypted with it.
 */
export async function sessionKeyWrapper(publicKey: ImportedKey): Promise<KeyWrapper> {
  const sessionKey = randomBytes(32);
  const wrapped = await wrapKeys([sessionKey.toString("base64url")], publicKey);
  return async (keys) =>
    `${wrapped} ${await new CompactEncrypt(bytesOf(keys)).setProtectedHeader({ alg: "dir", enc }).encrypt(sessionKey)}`;
}

/** Reads what either kind of wrapper gave. */
export async function unwrapKeys(wrapped: string, privateKey: ImportedKey): Promise<string[]> {
  const [forAgent = "", bySessionKey] = wrapped.split(" ");
  const { plaintext } = await compactDecrypt(forAgent, privateKey);
  const bytes = Buffer.from(bySessionKey ? (await compactDecrypt(bySessionKey, plaintext)).plaintext : plaintext);
  return Array.from({ length: bytes.length / 32 }, (_, index) =>
    bytes.toString("base64url", index * 32, index * 32 + 32),
  );
}

function bytesOf(keys: readonly string[]): Buffer {
  return Buffer.concat(keys.map((key) => Buffer.from(key, "base64url")));
}
