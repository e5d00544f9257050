import { annotations } from "../../../api/keys.ts";
import { BuildError } from "../builder/error.ts";
import type { BuildFiles } from "../builder/workspace.ts";

/** The keys of a Secret, in the files in which sops looks for them. */
export async function keyFilesOf(secret: string, data: Readonly<Record<string, string>>): Promise<BuildFiles> {
  const fail = (message: string): BuildError =>
    new BuildError(annotations.sopsSecret, `the Secret "${secret}" ${message}`);
  const age: string[] = [];
  const pgp: Uint8Array[] = [];
  for (const [name, text] of Object.entries(data)) {
    if (name.endsWith(".agekey")) {
      const identities = text.match(/AGE-SECRET-KEY-[\w-]+/g);
      if (!identities) throw fail(`has no age key in ${name}; put the output of age-keygen there`);
      age.push(...identities);
    } else if (name.endsWith(".asc")) {
      const { readPrivateKeys } = await import("openpgp");
      const keys = await readPrivateKeys({ armoredKeys: text }).catch(() => []);
      if (!keys.some((key) => key.isDecrypted()))
        throw fail(`has no private PGP key without a passphrase in ${name}; use gpg --export-secret-keys --armor`);
      pgp.push(...keys.map((key) => key.write()));
    }
  }
  if (age.length + pgp.length === 0) throw fail("has no entry whose name ends in .agekey or .asc; add one");
  return new Map([
    ["age.txt", Buffer.from(age.join("\n"))],
    ["secring.gpg", Buffer.concat(pgp)],
  ]);
}
