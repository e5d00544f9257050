import type { KubeObject } from "../api/object.ts";

/** A place in a repository. `line` is absent for a whole file, or for what a program generated. */
export interface Origin {
  readonly file: string;
  readonly line?: number;
  readonly chart?: ChartOrigin;
}

/** An object's part in a chart's release. It is kept beside the object, so that no digest depends on it. */
export interface ChartOrigin {
  readonly release: string;
  readonly namespace?: string;
  /** The chart renders the object like this in only one of the two events. */
  readonly only?: "install" | "upgrade";
  /** It goes by its wave, before the hooks: it is from `crds/`, or a hook stands in for it. */
  readonly isEarly?: true;
  readonly hook?: {
    readonly events: readonly string[];
    readonly weight: number;
    /** The wave that rendering gave it. If the object has another, its author chose that. */
    readonly wave: number;
    readonly isTransient: boolean;
    readonly ttl?: unknown;
  };
}

/** A declared object and where it was declared. Never modified, so its identity can key a cache. */
export interface Manifest {
  readonly object: KubeObject;
  readonly origin: Origin;
}

export interface Remark {
  readonly origin: Origin;
  readonly message: string;
  /** If it is about a repeated key: words that name the key, and are safe to show. */
  readonly repeatedKey?: string;
}

/** What reading some files gave. With any errors, `manifests` is only what could be made out. */
export interface Loaded {
  readonly manifests: readonly Manifest[];
  readonly errors: readonly Remark[];
  readonly warnings: readonly Remark[];
  /** Content that is no Kubernetes object. */
  readonly skipped: readonly Remark[];
  /** Roughly the bytes that the objects take. */
  readonly size: number;
}

export const nothingLoaded: Loaded = { manifests: [], errors: [], warnings: [], skipped: [], size: 0 };

export function unreadable(origin: Origin, message: string): Loaded {
  return { ...nothingLoaded, errors: [{ origin, message }] };
}

export function describeOrigin({ file, line }: Origin): string {
  return line ? `${file}:${line}` : file;
}

export function describeRemark({ origin, message }: Remark): string {
  return `${describeOrigin(origin)}: ${message}`;
}

/** Text that cannot be read as YAML or JSON. Its message never quotes the text, which may be a secret. */
export class SyntaxProblem extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}
