import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "./memory-tree.ts";

/** Downloads, in a folder that may be lost or damaged at any time. `keepOnly` must not overlap a write. */
export class FileCache {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** The caller checks what it gets. */
  read(name: string): Promise<Buffer | undefined> {
    return readFile(join(this.folder, name)).catch(() => undefined);
  }

  /** For a file that is named by its SHA-256. */
  async readIntact(hash: string): Promise<Buffer | undefined> {
    const bytes = await this.read(hash);
    return bytes && sha256(bytes) === hash ? bytes : undefined;
  }

  async write(name: string, bytes: Buffer): Promise<void> {
    const temporary = join(this.folder, randomUUID());
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeFile(temporary, bytes);
    await rename(temporary, join(this.folder, name));
  }

  async keepOnly(names: Iterable<string>): Promise<void> {
    const kept = new Set(names);
    for (const name of await readdir(this.folder).catch(() => []))
      if (!kept.has(name)) await rm(join(this.folder, name), { force: true, recursive: true });
  }

  discard(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}
