import type { Manifest } from "../../../manifest/manifest.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import type { DecryptedFile } from "../sops/decrypt.ts";
import { markDecrypted, withKeyedSuffixes } from "../sops/decrypted-values.ts";

/** Keeps what a kustomization read from SOPS files out of names, plans and stored hashes. */
export class DecryptedInputs {
  readonly #decrypted: readonly DecryptedFile[];
  readonly #files: readonly Buffer[];

  constructor(decrypted: ReadonlyMap<string, DecryptedFile>, files: BuildFiles) {
    this.#decrypted = [...decrypted.values()];
    this.#files = [...files.values()];
  }

  rename(output: string): string {
    const key = this.#decrypted[0]?.secretKey;
    return key
      ? withKeyedSuffixes(output, key, (suffix) => this.#files.some((bytes) => bytes.includes(suffix)))
      : output;
  }

  mark(manifests: readonly Manifest[]): readonly Manifest[] {
    const plain = this.#files.filter((bytes) => !this.#decrypted.some((file) => file.bytes === bytes));
    return markDecrypted(manifests, this.#decrypted, plain);
  }
}
