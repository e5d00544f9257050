import { digestOf } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import { isLfsPointer, lfsPointerFault } from "../../../manifest/lfs.ts";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { SyntaxProblem } from "../../../manifest/manifest.ts";
import { type FileTree, type Resolution, type ResolvedEntry, resolvePath } from "../../../manifest/tree.ts";
import type { RenderEnvironment } from "../environment.ts";
import type { Transform } from "../transform.ts";
import { BuildError } from "./error.ts";

export interface BuildContext {
  readonly tree: FileTree;
  readonly transform: Transform;
  readonly environment: RenderEnvironment;
  readonly signal: AbortSignal | undefined;
}

/** Every question that a build asked, with its answer. While the answers stay the same, so does the build. */
export class InputRecord {
  readonly paths = new Map<string, string>();
  readonly listings = new Map<string, string>();
  capabilities: string | undefined;

  async holds({ tree, environment }: BuildContext): Promise<boolean> {
    for (const [path, answer] of this.paths) if (summary(await resolvePath(tree, path)) !== answer) return false;
    for (const [path, answer] of this.listings) {
      const folder = await resolvePath(tree, path);
      if ("failure" in folder || (await namesIn(tree, folder)).join("/") !== answer) return false;
    }
    return this.capabilities === undefined || this.capabilities === digestOf(await environment.capabilities());
  }
}

/** A build's only way to the repository. It records what is asked, and holds the build to its limits. */
export class Inputs {
  readonly record = new InputRecord();
  readonly #tree: FileTree;
  readonly #folder: string;
  #bytes = 0;
  #files = 0;

  constructor({ tree }: BuildContext, folder: string) {
    this.#tree = tree;
    this.#folder = folder;
    this.record.paths.set(folder, summary({ path: folder, entry: { name: "", type: "folder", id: "" } }));
  }

  async find(path: string): Promise<Resolution> {
    this.countFile(0);
    const found = await resolvePath(this.#tree, path);
    this.record.paths.set(path, summary(found));
    return found;
  }

  async list(folder: ResolvedEntry): Promise<string[]> {
    const names = await namesIn(this.#tree, folder);
    this.record.listings.set(folder.path, names.join("/"));
    return names;
  }

  /** `file` must have come from `find`. */
  async read(file: ResolvedEntry): Promise<Buffer> {
    const bytes = await this.readAllowingPointer(file);
    if (isLfsPointer(bytes)) throw new BuildError(file.path, lfsPointerFault);
    return bytes;
  }

  /** For a file that the build may never look at. */
  async readAllowingPointer(file: ResolvedEntry): Promise<Buffer> {
    const bytes = await this.#tree.read(file.entry, limits.fileBytes);
    if (!bytes) throw new BuildError(file.path, `the file is larger than ${inMebibytes(limits.fileBytes)}; split it`);
    this.#bytes += bytes.length;
    this.#check();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Counts one more file, as from an archive. */
  countFile(bytes: number): void {
    this.#files++;
    this.#bytes += bytes;
    this.#check();
  }

  #check(): void {
    if (this.#bytes <= limits.buildBytes && this.#files <= limits.buildFiles) return;
    const most = `${limits.buildFiles} files or ${inMebibytes(limits.buildBytes)}`;
    throw new BuildError(this.#folder, `this build reads more than ${most}; divide it`);
  }
}

/** Reads a file that holds one YAML map, or nothing. */
export function parseMap(bytes: Uint8Array, file: string): Record<string, unknown> {
  try {
    const [{ value, line } = { value: {}, line: 1 }] = parseDocuments(decodeText(bytes)).values;
    if (!isRecord(value)) throw new SyntaxProblem("this must be a map of keys to values", line);
    return value;
  } catch (error) {
    throw error instanceof SyntaxProblem ? new BuildError({ file, line: error.line }, error.message) : error;
  }
}

/** A folder's id is left out: on disk it does not cover the contents, and in Git it covers more than a build reads. */
function summary(found: Resolution): string {
  if ("failure" in found) return found.failure;
  return `${found.entry.type} ${found.entry.type === "file" ? found.entry.id : ""} ${found.path}`;
}

async function namesIn(tree: FileTree, { entry }: ResolvedEntry): Promise<string[]> {
  return entry.type === "folder" ? (await tree.list(entry)).map(({ name }) => name) : [];
}
