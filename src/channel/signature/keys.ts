import { Problem } from "../../api/problem.ts";
import type { SigningKeys, Values } from "../access.ts";
import { readPgpKeys } from "./pgp.ts";

const pgpBlock = /-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----/gs;
/** A type, then a key, whose encoding always starts with the length of the type's name. */
const sshKey = /(?:^|\s)(?:sk-)?(?:ssh|ecdsa)-[\w@.-]+\s+AAAA[A-Za-z\d+/]{40,}={0,2}(?:\s|$)/;

/**
 * Reads every entry of `secret`, which `origin` names for messages. One that holds no usable key is an error, since its
 * owner's commits would be refused with no hint of why.
 */
export async function signingKeysIn(secret: Values, origin: string): Promise<SigningKeys> {
  const keys = { pgp: [] as string[], ssh: [] as string[] };
  for (const [entry, text = ""] of Object.entries(secret)) {
    const invalid = (why: string): Problem => {
      const remedy = "give the output of gpg --armor --export, an SSH .pub file or an allowed_signers file";
      return new Problem("InvalidChannel", `"${entry}" of ${origin} ${why}; ${remedy}`);
    };
    if (text.includes("PRIVATE KEY")) throw invalid("is a private key");
    const blocks = text.match(pgpBlock) ?? [];
    if (blocks.length > 0) {
      await readPgpKeys(blocks).catch(() => Promise.reject(invalid("holds a damaged PGP key")));
      keys.pgp.push(...blocks);
    }
    for (const [index, line] of text
      .replace(pgpBlock, "")
      .split("\n")
      .map((each) => each.trim())
      .entries()) {
      if (line === "" || line.startsWith("#")) continue;
      const start = line.search(sshKey);
      if (start < 0) throw invalid(`has no public key on line ${index + 1}`);
      keys.ssh.push(start === 0 ? `signer ${line}` : line);
    }
  }
  if (keys.pgp.length + keys.ssh.length > 0) return keys;
  throw new Problem("InvalidChannel", `${origin} holds no keys; add the signers' public PGP or SSH keys`);
}
