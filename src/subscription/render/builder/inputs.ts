import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { isRecord } from "../../../api/object.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import { isLfsPointer, lfsPointerFault } from "../../../manifest/lfs.ts";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { type Remark, SyntaxProblem } from "../../../manifest/manifest.ts";
import { SecretText } from "../../../manifest/secret-text.ts";
import { type FileTree, type Resolution, type ResolvedEntry, resolvePath } from "../../../manifest/tree.ts";
import type { NamespaceObject, RenderEnvironment } from "../environment.ts";
import { ClusterFiller, type ClusterReader } from "../settings/cluster-references.ts";
import { type RenderSettings, statedIn } from "../settings/render-settings.ts";
import type { DecryptedFile } from "../sops/decrypt.ts";
import { mayBeEncrypted } from "../sops/marker.ts";
import type { Transform } from "../transform.ts";
import { BuildError } from "./error.ts";

export interface BuildContext {
  readonly tree: FileTree;
  readonly transform: Transform;
  readonly environment: RenderEnvironment;
  readonly settings: RenderSettings;
  /** Absent unless the Subscription substitutes. */
  readonly cluster: ClusterReader | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Every question that a build asked, with its answer. While the answers stay the same, so does the build. */
export class InputRecord {
  readonly paths = new Map<string, string>();
  readonly listings = new Map<string, string>();
  readonly objects: { kind: "Secret" | "ConfigMap"; name: string; digest: string }[] = [];
  readonly variables: ReadonlyMap<string, string | undefined>;
  capabilities: string | undefined;
  /** It stopped at a reference to the cluster, having none. */
  needsCluster = false;
  /** The indexes of the Subscription's patches that found an object in it. */
  readonly usedPatches = new Set<number>();

  constructor(variables: ReadonlyMap<string, string | undefined>) {
    this.variables = variables;
  }

  async holds({ tree, environment, cluster }: BuildContext): Promise<boolean> {
    for (const [variable, answer] of this.variables) if (cluster?.get(variable) !== answer) return false;
    for (const [path, answer] of this.paths) if (summary(await resolvePath(tree, path)) !== answer) return false;
    for (const [path, answer] of this.listings) {
      const folder = await resolvePath(tree, path);
      if ("failure" in folder || (await namesIn(tree, folder)).join("/") !== answer) return false;
    }
    for (const { kind, name, digest } of this.objects)
      if (digestOf([await environment.namespace?.read(kind, name)]) !== digest) return false;
    return this.capabilities === undefined || this.capabilities === digestOf(await environment.capabilities());
  }
}

/** A build's only way to the repository. It records what is asked, and holds the build to its limits. */
export class Inputs {
  readonly record: InputRecord;
  readonly cluster: ClusterFiller;
  /** What the build has read from secret places. No error of the build shows it. */
  readonly secrets = new SecretText();
  readonly #environment: RenderEnvironment;
  /** The SOPS files that it has read, by path. */
  readonly decrypted = new Map<string, DecryptedFile>();
  /** What the build has had to do without, for lack of a hub. */
  readonly gaps: Remark[] = [];
  readonly #sopsSecret: string | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #tree: FileTree;
  readonly #folder: string;
  #bytes = 0;
  #files = 0;

  constructor({ tree, environment, cluster, transform, signal }: BuildContext, folder: string) {
    this.#sopsSecret = statedIn(transform, annotations.sopsSecret);
    this.#signal = signal;
    this.cluster = new ClusterFiller(cluster);
    this.record = new InputRecord(this.cluster.answers);
    this.#environment = environment;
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
    const bytes = await this.readAsStored(file);
    if (isLfsPointer(bytes)) throw new BuildError(file.path, lfsPointerFault);
    return mayBeEncrypted(bytes) ? this.#decrypt(bytes, file.path) : bytes;
  }

  /** For a file that the build may never look at. It may be an LFS pointer, or encrypted. */
  async readAsStored(file: ResolvedEntry): Promise<Buffer> {
    const bytes = await this.#tree.read(file.entry, limits.fileBytes);
    if (!bytes) throw new BuildError(file.path, `the file is larger than ${inMebibytes(limits.fileBytes)}; split it`);
    this.#bytes += bytes.length;
    this.#check();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** An object of the Subscription's namespace. */
  async object(kind: "Secret" | "ConfigMap", name: string): Promise<NamespaceObject | undefined> {
    const found = await this.#environment.namespace?.read(kind, name);
    this.record.objects.push({ kind, name, digest: digestOf([found]) });
    return found;
  }

  get lacksHub(): boolean {
    return this.#environment.lacksHub ?? false;
  }

  /** Counts one more file, as from an archive. */
  countFile(bytes: number): void {
    this.#files++;
    this.#bytes += bytes;
    this.#check();
  }

  async #decrypt(bytes: Buffer, path: string): Promise<Buffer> {
    const { decrypt } = await import("../sops/decrypt.ts");
    const keys = {
      name: this.#sopsSecret,
      read: this.lacksHub ? undefined : (name: string) => this.object("Secret", name),
    };
    const file = this.decrypted.get(path) ?? (await decrypt(bytes, path, keys, this.#signal));
    if (!file) return bytes;
    if (this.lacksHub && !this.decrypted.has(path))
      this.gaps.push({
        origin: { file: path },
        message: "not decrypted; a value shows as changed if its ciphertext has",
      });
    this.decrypted.set(path, file);
    this.secrets.add(file.bytes.toString());
    return file.bytes;
  }

  #check(): void {
    if (this.#bytes <= limits.buildBytes && this.#files <= limits.buildFiles) return;
    const most = `${limits.buildFiles} files or ${inMebibytes(limits.buildBytes)}`;
    throw new BuildError(this.#folder, `this build reads more than ${most}; divide it`);
  }
}

/** Reads a file that holds one YAML map, or nothing. */
export function parseMap(bytes: Uint8Array, file: string): Record<string, unknown> {
  return parseMaps(bytes, file, 1)[0] ?? {};
}

/** Reads a file whose documents, or the first `most` of them, are maps. */
export function parseMaps(bytes: Uint8Array, file: string, most?: number): Record<string, unknown>[] {
  try {
    return parseDocuments(decodeText(bytes))
      .values.slice(0, most)
      .map(({ value, line }) => {
        if (!isRecord(value)) throw new SyntaxProblem("this must be a map of keys to values", line);
        return value;
      });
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
