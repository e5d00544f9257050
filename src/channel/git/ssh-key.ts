import { createPrivateKey } from "node:crypto";
import ssh2, { type ParsedKey } from "ssh2";
import { Problem } from "../../api/problem.ts";

/** Decrypting a key blocks the process for a time that the key itself states. ssh-keygen's default is 16. */
const maxRounds = 128;
const maxPkcs8Iterations = 1_000_000;

/** Reads a private key in OpenSSH's format or as PEM. No message quotes it. */
export function parseSshKey(text: string, passphrase: string | undefined): ParsedKey {
  const key = `${text.replaceAll("\r", "").trim()}\n`;
  if (roundsOf(key) > maxRounds) {
    throw new Problem("InvalidChannel", `sshKey takes too long to decrypt; run ssh-keygen -p -a ${maxRounds} on it`);
  }
  const parsed = ssh2.utils.parseKey(fromPkcs8(key, passphrase) ?? key, passphrase);
  if (parsed && !(parsed instanceof Error) && parsed.isPrivateKey()) return parsed;
  throw new Problem("InvalidChannel", "sshKey is not a private key, or its passphrase is missing or wrong");
}

/** The library reads only the older PEM formats. */
function fromPkcs8(key: string, passphrase: string | undefined): string | undefined {
  if (!/^-----BEGIN (ENCRYPTED )?PRIVATE KEY/.test(key)) return undefined;
  try {
    if (key.includes("ENCRYPTED") && iterationsOf(key) > maxPkcs8Iterations) return undefined;
    const parsed = createPrivateKey({ key, passphrase: passphrase ?? "" });
    return parsed.export({ format: "pem", type: parsed.asymmetricKeyType === "ec" ? "sec1" : "pkcs1" }).toString();
  } catch {
    return undefined;
  }
}

/** Throws unless the key derivation is PBKDF2, whose identifier is followed by a salt and the count. */
function iterationsOf(key: string): number {
  const bytes = contentOf(key);
  const identifier = Buffer.from("06092a864886f70d01050c", "hex");
  const at = bytes.subarray(0, 40).indexOf(identifier);
  if (at < 0) throw new Error("not PBKDF2");
  const salt = at + identifier.length + 2;
  const count = salt + 2 + bytes.readUInt8(salt + 1);
  return bytes.readUIntBE(count + 2, bytes.readUInt8(count + 1));
}

function contentOf(key: string): Buffer {
  return Buffer.from(key.replace(/-----[^-]*-----/g, ""), "base64");
}

function roundsOf(key: string): number {
  const bytes = contentOf(key);
  const magic = "openssh-key-v1\0";
  if (bytes.toString("latin1", 0, magic.length) !== magic) return 0;
  try {
    // Three strings follow: the cipher, the key derivation and its options, which are a salt and the rounds.
    const after = (at: number): number => at + 4 + bytes.readUInt32BE(at);
    const options = after(after(magic.length));
    return bytes.readUInt32BE(options) === 0 ? 0 : bytes.readUInt32BE(after(options + 4));
  } catch {
    return 0;
  }
}
