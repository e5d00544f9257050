import type { FileTree } from "../manifest/tree.ts";

/** Which of a source's revisions a Subscription follows. With nothing set it is the default branch. */
export interface Selector {
  readonly branch?: string;
}

/** What a source offered at one moment. */
export interface Catalog {
  /** Equal for two catalogs that offer the same. */
  readonly digest: string;
  /** Throws a Problem when nothing matches. */
  resolve(selector: Selector): string;
}

/** Somewhere that files come from. Failures are thrown as Problems. */
export interface Source {
  /** A cheap look at what is on offer, with no content fetched. */
  check(): Promise<Catalog>;
  /** The files of one revision. `inUse` names the revisions that a cache must not drop. */
  open(revision: string, inUse: () => ReadonlySet<string>): Promise<FileTree>;
  /** Present on a source that can tell when it changes. */
  watch?(onChange: () => void): void;
  /** With `discard`, whatever was cached on disk goes too. */
  close(discard: boolean): Promise<void>;
}
