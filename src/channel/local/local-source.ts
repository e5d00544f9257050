import { realpathSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import { Problem } from "../../api/problem.ts";
import type { GitRepository } from "../git/refs.ts";
import type { Catalog, Snapshot } from "../source.ts";
import { gitFolderOf, LocalRepository } from "./local-repository.ts";
import { PlainFolder } from "./plain-folder.ts";

const debounceMilliseconds = 25;
const maxPathLength = 4096;

/** A repository or a plain folder under a local root, watched so that it syncs as soon as it changes. */
export class LocalSource implements GitRepository {
  readonly #path: string;
  readonly #roots: readonly string[];
  #current: { identity: string; reader: LocalRepository | PlainFolder; watcher?: FSWatcher } | undefined;
  #onChange: (() => void) | undefined;
  #debounce: NodeJS.Timeout | undefined;

  constructor(path: string, roots: readonly string[]) {
    this.#path = path;
    this.#roots = roots;
  }

  async check(): Promise<Catalog> {
    return this.#reader().check();
  }

  async open(revision: string): Promise<Snapshot> {
    return this.#reader().open(revision);
  }

  async readTag(id: string): Promise<Buffer> {
    const reader = this.#reader();
    if (reader instanceof LocalRepository) return reader.readTag(id);
    throw new Problem("FetchFailed", `${this.#path} is no longer a repository`);
  }

  watch(onChange: () => void): void {
    this.#onChange = onChange;
  }

  async close(): Promise<void> {
    this.#onChange = undefined;
    clearTimeout(this.#debounce);
    await this.#current?.watcher?.close();
  }

  /** Looks again each time, since the path may have become a symlink, a repository or another folder. */
  #reader(): LocalRepository | PlainFolder {
    const folder = resolveUnderRoots(this.#path, this.#roots);
    const gitFolder = gitFolderOf(folder);
    const { ino, birthtimeMs } = statSync(gitFolder ?? folder);
    const identity = `${ino} ${birthtimeMs} ${gitFolder ?? folder}`;
    if (this.#current?.identity !== identity) {
      void this.#current?.watcher?.close();
      const reader = gitFolder ? new LocalRepository(gitFolder) : new PlainFolder(folder);
      this.#current = { identity, reader, watcher: this.#onChange && this.#startWatching(folder, gitFolder) };
    }
    return this.#current.reader;
  }

  #startWatching(folder: string, gitFolder: string | undefined): FSWatcher {
    const root = gitFolder ?? folder;
    const ignored = (path: string): boolean => {
      const parts = relative(root, path).split(sep);
      return gitFolder ? !["", "HEAD", "packed-refs", "refs"].includes(parts[0] as string) : parts.includes(".git");
    };
    const changed = (): void => {
      clearTimeout(this.#debounce);
      this.#debounce = setTimeout(() => this.#onChange?.(), debounceMilliseconds);
    };
    // "ready" covers what changed while the watcher was starting. If watching fails, polling still goes on.
    return watch(root, { ignored, ignoreInitial: true, followSymlinks: false })
      .on("all", changed)
      .on("raw", (_event, name) => /^(HEAD|packed-refs)$|\.lock$/.test(name ?? "") && changed())
      .on("ready", changed)
      .on("error", () => {});
  }
}

/** The real path, if it is under a root. Nothing is said of paths outside, not even whether they exist. */
function resolveUnderRoots(path: string, roots: readonly string[]): string {
  const isAllowed = (candidate: string): boolean =>
    roots.map(realPathOf).some((root) => root !== undefined && relative(root, candidate).split(sep)[0] !== "..");
  const real = realPathOf(path);
  if (real && isAllowed(real)) {
    if (statSync(real).isDirectory()) return real;
    throw new Problem("InvalidChannel", `${path} is a file; name the folder that holds it`);
  }
  const isRootItself = roots.some((root) => resolve(root) === resolve(path));
  if (!real && (isRootItself || isAllowed(nearestRealPath(resolve(path))))) {
    throw new Problem("FetchFailed", `${path} does not exist`);
  }
  throw new Problem(
    "ChannelForbidden",
    `${path} is not under a local root; an administrator can allow it with --local-root`,
  );
}

function nearestRealPath(path: string): string {
  let known = path.slice(0, maxPathLength);
  while (!realPathOf(known)) known = dirname(known);
  return realPathOf(known) ?? known;
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}
