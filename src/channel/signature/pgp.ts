import type { Key } from "openpgp";
import { messageOf } from "../../api/problem.ts";
import type { Signed } from "./signed-object.ts";

/** Copies of one key are merged, so that an older export cannot hide a revocation. */
export async function readPgpKeys(blocks: readonly string[]): Promise<Key[]> {
  const { readKeys } = await import("openpgp");
  const keys = new Map<string, Key>();
  for (const armoredKeys of blocks) {
    for (const key of await readKeys({ armoredKeys }))
      keys.set(key.getFingerprint(), (await keys.get(key.getFingerprint())?.update(key)) ?? key);
  }
  return [...keys.values()];
}

/** Why the signature is refused, or undefined if it is good. */
export async function pgpFault({ signature, payload }: Signed, blocks: readonly string[]): Promise<string | undefined> {
  const { createMessage, readSignature, verify } = await import("openpgp");
  try {
    const detached = await readSignature({ armoredSignature: signature });
    const [id] = detached.getSigningKeyIDs();
    const key = id && (await readPgpKeys(blocks)).find((each) => each.getKeys(id).length > 0);
    if (!key) return `is signed by the unknown PGP key ${id?.toHex().toUpperCase()}`;
    // Whoever signs chooses the signature's date, so the key must be valid today as well.
    await key.getSigningKey(id);
    const message = await createMessage({ binary: payload });
    // With no date, a signer whose clock runs ahead is not refused.
    await verify({ message, signature: detached, verificationKeys: key, expectSigned: true, date: null });
    return undefined;
  } catch (error) {
    return `has a PGP signature that is not valid (${messageOf(error)})`;
  }
}
