import { asProblem, Problem } from "../api/problem.ts";
import type { LabelSelector } from "../api/schema.ts";
import type { FileTree } from "../manifest/tree.ts";
import type { Access, Credentials, Values } from "./access.ts";
import type { GitCommit } from "./git/commit.ts";
import type { Meter } from "./metrics.ts";

/** Which charts of a Helm repository. With nothing set it is the newest release of every one. */
export interface ChartFilter {
  readonly name?: string;
  /** A semver range. */
  readonly version?: string;
  readonly digest?: string;
  /** Matched against a chart's keywords, each as the label `<keyword>=true`. */
  readonly keywords?: LabelSelector;
}

/** Which of a source's revisions a Subscription follows. Of Git's fields the first that is set counts, and with none it is the default branch. */
export interface Selector {
  /** A whole revision of charts or of an artifact, which no catalog need resolve. */
  readonly revision?: string;
  /** In full and in lower case. */
  readonly commit?: string;
  readonly tag?: string;
  /** The highest tag in this range. */
  readonly semver?: string;
  /** A commit, else a branch, else a tag, as on a command line. */
  readonly ref?: string;
  readonly branch?: string;
  readonly charts?: ChartFilter;
  /** For an OCI artifact. The first that is set counts. */
  readonly artifact?: { readonly digest?: string; readonly tag?: string; readonly semver?: string };
  /** The folder of a bucket. */
  readonly bucketPath?: string;
}

/** The refs or chart versions that a source had at one moment. */
export interface Catalog {
  /** Equal for two catalogs that offer the same. */
  readonly digest: string;
  /** Present where a check may have listed only a part of what the source has. */
  covers?(selector: Selector): boolean;
  /** Throws a Problem when nothing matches. */
  resolve(selector: Selector): string;
  /** Present for Git. */
  tagsAt?(commit: string): AnnotatedTag[];
}

export interface AnnotatedTag {
  readonly name: string;
  /** Of the tag's own object. */
  readonly id: string;
}

/** The files of one revision. */
export interface Snapshot extends FileTree {
  /** Present for Git. */
  readonly commit?: GitCommit;
}

/** Names the revisions that a cache must not drop. */
export type InUse = () => ReadonlySet<string>;

/** Somewhere that files come from. Failures are thrown as Problems. */
export interface Source {
  /** Lists the refs or chart versions, and fetches no content. Given selectors, it may list only what they need. */
  check(selectors?: readonly Selector[]): Promise<Catalog>;
  /** Makes the next check take nothing on trust from earlier ones, as when a user asks for a sync. */
  expire?(): void;
  open(revision: string, inUse: InUse): Promise<Snapshot>;
  /** Present on a source that can tell when it changes. */
  watch?(onChange: () => void): void;
  /** The folders of the cache that are this source's at present. */
  cacheFolders?(): string[];
  /** With `discard`, whatever was cached on disk goes too. */
  close(discard: boolean): Promise<void>;
}

export interface SourceSettings {
  readonly access: Access;
  readonly cacheFolder: string;
  readonly meterFetch?: Meter;
}

/** What a Channel's pathname names. Each type of source reads its own, and throws a Problem for what is invalid. */
export interface Location {
  /** Plain data, so that it can be hashed. */
  readonly address: unknown;
  /** Equal for two spellings of one repository. */
  readonly repository: string;
  /** The pathname itself holds credentials. */
  readonly hasCredentials?: boolean;
  credentialsIn(secret: Values): Credentials;
  /** Present if `connect` needs the selector. Selectors with equal parts share a source. */
  partFor?(selector: Selector): unknown;
  connect(settings: SourceSettings, selector: Selector): Source;
}

/** A source's failure, with its name in front. */
export function cannotRead(name: string, error: unknown): Problem {
  const { reason, message } = asProblem(error, "FetchFailed");
  return new Problem(reason, `cannot read ${name}: ${message}`, { cause: error });
}
