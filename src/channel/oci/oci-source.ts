import { posix } from "node:path";
import { digestOf } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import { childPath, type FileTree } from "../../manifest/tree.ts";
import type { Access } from "../access.ts";
import { FileCache } from "../archive/file-cache.ts";
import type { Unpacked } from "../archive/memory-tree.ts";
import { RevisionCache } from "../archive/revision-cache.ts";
import { type Meter, unmetered } from "../metrics.ts";
import { type Catalog, cannotRead, type InUse, type Source, type SourceSettings } from "../source.ts";
import { isDigest, type OciAddress, versionOfTag } from "./address.ts";
import { type FetchLayer, unpackChartLayer, unpackLayers } from "./layers.ts";
import { parseManifest } from "./manifest.ts";
import { Registry } from "./registry.ts";
import type { OciTarget } from "./target.ts";

/** How long a range goes by the list of tags alone, before it asks whether the chosen tag was pushed again. */
const tagTrustedFor = 60 * 60_000;

const hashIn = (text: string): string => text.slice(-64);

/**
 * One chart or artifact in a registry. A registry cannot list all that it holds in one request, so a source serves
 * one target, and resolves every selector to it. A revision ends in the manifest's digest.
 */
export class OciSource implements Source {
  readonly #registry: Registry;
  readonly #target: OciTarget;
  readonly #address: OciAddress;
  readonly #access: Access;
  readonly #cache: FileCache;
  readonly #meterFetch: Meter;
  readonly #revisions: RevisionCache;
  #chosen: { tags: string; revision: string; at: number } | undefined;

  constructor(address: OciAddress, target: OciTarget, { access, cacheFolder, meterFetch }: SourceSettings) {
    this.#address = address;
    this.#access = access;
    this.#registry = this.#connect(target.chart);
    this.#target = target;
    this.#cache = new FileCache(cacheFolder);
    this.#meterFetch = meterFetch ?? unmetered;
    this.#revisions = new RevisionCache({
      files: this.#cache,
      load: (revision) => this.#load(revision).catch((error: unknown) => this.#fail(error)),
      namesOf: (revision) => this.#cachedNames(hashIn(revision)),
      keepsUnpacked: true,
    });
  }

  async check(): Promise<Catalog> {
    const { reference } = this.#target;
    const revision = await (reference ? this.#lookUp(reference) : this.#choose()).catch((error: unknown) =>
      this.#fail(error),
    );
    return { digest: revision, resolve: () => revision };
  }

  expire(): void {
    this.#chosen = undefined;
  }

  async open(revision: string, inUse: InUse): Promise<FileTree> {
    if (!isDigest(revision.slice(revision.lastIndexOf("@") + 1)))
      throw new Problem("RevisionNotFound", `${revision} is no revision of ${this.#registry.name}`);
    return this.#revisions.open(revision, inUse);
  }

  cacheFolders(): string[] {
    return [this.#cache.folder];
  }

  async close(discard: boolean): Promise<void> {
    this.#registry.close();
    await this.#revisions.close(discard);
  }

  async #choose(): Promise<string> {
    const tags = await this.#registry.tags();
    const listed = digestOf(tags.toSorted());
    if (this.#chosen?.tags === listed && Date.now() < this.#chosen.at + tagTrustedFor) return this.#chosen.revision;
    const tag = this.#target.choose?.(tags);
    if (!tag) throw this.#target.notFound(tags);
    const revision = await this.#lookUp(tag);
    this.#chosen = { tags: listed, revision, at: Date.now() };
    return revision;
  }

  async #lookUp(reference: string): Promise<string> {
    const { chart, notFound } = this.#target;
    const digest = await this.#registry.digestOf(reference);
    if (!digest) throw notFound(await this.#registry.tags());
    if (isDigest(reference)) return reference;
    return `${chart ? `${chart}:${versionOfTag(reference)}` : reference}@${digest}`;
  }

  #connect(chart: string | undefined): Registry {
    const { host, path } = this.#address;
    return new Registry({ host, path: chart ? childPath(path, chart) : path }, this.#access);
  }

  async #load(revision: string): Promise<Unpacked> {
    const hash = hashIn(revision);
    // The last good revision is of another chart once spec.name has been edited.
    const chart = this.#target.chart && (/^(\w[\w.-]*):.*@/.exec(revision)?.[1] ?? this.#target.chart);
    const registry = chart === this.#target.chart ? this.#registry : this.#connect(chart);
    try {
      const manifest = parseManifest(await this.#cached(hash, () => registry.manifest(`sha256:${hash}`)));
      const fetch: FetchLayer = (layer) => this.#cached(hashIn(layer.digest), () => registry.blob(layer));
      if (!chart && !manifest.chart) return await unpackLayers(manifest, fetch);
      return await unpackChartLayer(chart ?? posix.basename(this.#address.path), manifest, fetch);
    } finally {
      if (registry !== this.#registry) registry.close();
    }
  }

  async #cached(hash: string, download: () => Promise<Buffer>): Promise<Buffer> {
    const kept = await this.#cache.readIntact(hash);
    const bytes = kept ?? (await this.#meterFetch(download));
    if (!kept) await this.#cache.write(hash, bytes);
    return bytes;
  }

  async #cachedNames(manifest: string): Promise<string[]> {
    // One that is absent or unusable has no layers to keep.
    const layers = await this.#cache
      .readIntact(manifest)
      .then((bytes) => (bytes ? parseManifest(bytes).layers : []))
      .catch(() => []);
    return [manifest, ...layers.map(({ digest }) => hashIn(digest))];
  }

  #fail(error: unknown): never {
    throw cannotRead(this.#registry.name, error);
  }
}
