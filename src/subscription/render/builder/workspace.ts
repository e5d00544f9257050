import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, sep } from "node:path";
import { errorCode, messageOf, Problem } from "../../../api/problem.ts";
import { BuildError } from "./error.ts";

/** File contents by path. A program sees these and nothing else of the repository, and never a symlink. */
export type BuildFiles = Map<string, Buffer>;

export interface Workspace {
  /** The program's home, and its place for temporary files. */
  readonly home: string;
  /** Where the files are. */
  readonly root: string;
}

/** Writes the files to a private folder, which is removed when `work` ends. */
export async function inWorkspace<T>(files: BuildFiles, work: (workspace: Workspace) => Promise<T>): Promise<T> {
  const home = await realpath(await mkdtemp(join(tmpdir(), "fleetsync-build-")).catch(throwDiskError));
  try {
    const root = join(home, "source");
    await mkdir(root).catch(throwDiskError);
    for (const [path, bytes] of files) await place(root, path, bytes);
    return await work({ home, root });
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

async function place(root: string, path: string, bytes: Buffer): Promise<void> {
  const target = join(root, path);
  const unusable = (): BuildError => new BuildError(path, "a file cannot have this name; rename it");
  if (!target.startsWith(root + sep) || path.includes("\0")) throw unusable();
  try {
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, bytes, { flag: "wx" });
  } catch (error) {
    if (["EEXIST", "ENOTDIR", "EISDIR", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) throw unusable();
    throwDiskError(error);
  }
}

function throwDiskError(error: unknown): never {
  throw new Problem("FetchFailed", `cannot write to the temporary folder: ${messageOf(error)}`, { cause: error });
}
