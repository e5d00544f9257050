import { unescape as percentDecode } from "node:querystring";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { FileCache } from "../archive/file-cache.ts";
import { folderOfFiles, type PackedFile, sha256, type Unpacked } from "../archive/memory-tree.ts";
import { RevisionCache } from "../archive/revision-cache.ts";
import { type Meter, unmetered } from "../metrics.ts";
import { tooLarge } from "../network/limits.ts";
import { type Catalog, cannotRead, type InUse, type Source, type SourceSettings } from "../source.ts";
import { type BucketAddress, describeBucket, isPlainPath, prefixOf } from "./address.ts";
import { bucketLimits } from "./limits.ts";
import type { ListedObject } from "./listing.ts";
import { S3Client } from "./s3-client.ts";

const concurrentDownloads = 8;
const hashLength = 64;

const listingFile = (hash: string): string => `${hash}.json`;

/** Such as `/apps/shop@3f2a…`. It names its folder, so the last good one still opens after `bucket-path` is edited. */
function revisionOf(prefix: string, listing: readonly ListedObject[]): string {
  return `/${prefix.slice(0, -1).split("/").map(encodeURIComponent).join("/")}@${digestOf(listing)}`;
}

function parseRevision(revision: string): { prefix: string; hash: string } | undefined {
  const [, folder, hash] = /^\/(.*)@([0-9a-f]{20})$/.exec(revision) ?? [];
  return hash ? { prefix: prefixOf(percentDecode(folder ?? "")), hash } : undefined;
}

/**
 * The objects under one prefix of a bucket, as files. A revision has a hash of their listing. A bucket keeps no
 * history, so an earlier revision opens only from the cache, which holds its listing and its objects.
 */
export class BucketSource implements Source {
  readonly #name: string;
  readonly #prefix: string;
  readonly #client: S3Client;
  readonly #cache: FileCache;
  readonly #meterFetch: Meter;
  readonly #revisions: RevisionCache;
  #latest: ListedObject[] | undefined;

  constructor(address: BucketAddress, prefix: string, { access, cacheFolder, meterFetch }: SourceSettings) {
    this.#name = `${describeBucket(address)}/${prefix}`.slice(0, -1);
    this.#prefix = prefix;
    this.#client = new S3Client(address, access);
    this.#cache = new FileCache(cacheFolder);
    this.#meterFetch = meterFetch ?? unmetered;
    this.#revisions = new RevisionCache({
      files: this.#cache,
      load: (revision) => this.#load(revision).catch((error: unknown) => this.#fail(error)),
      namesOf: (revision) => this.#cachedNames(revision),
      keepsUnpacked: true,
    });
  }

  async check(): Promise<Catalog> {
    this.#latest = await this.#list(this.#prefix).catch((error: unknown) => this.#fail(error));
    const revision = revisionOf(this.#prefix, this.#latest);
    return { digest: revision, resolve: () => revision };
  }

  open(revision: string, inUse: InUse): Promise<FileTree> {
    return this.#revisions.open(revision, inUse);
  }

  cacheFolders(): string[] {
    return [this.#cache.folder];
  }

  async close(discard: boolean): Promise<void> {
    this.#client.close();
    await this.#revisions.close(discard);
  }

  async #list(prefix: string): Promise<ListedObject[]> {
    return filesAmong(await this.#client.list(prefix), prefix);
  }

  async #load(revision: string): Promise<Unpacked> {
    const { prefix, hash } = parseRevision(revision) ?? {};
    if (prefix === undefined || !hash) throw new Problem("RevisionNotFound", `${revision} is no revision of a bucket`);
    const latest = prefix === this.#prefix ? this.#latest : undefined;
    const listing = (await this.#cachedListing(hash)) ?? latest ?? (await this.#list(prefix));
    if (digestOf(listing) !== hash) throw new Error(`it no longer holds the revision ${revision}`);
    const files: PackedFile[] = [];
    await forEachConcurrently(listing, concurrentDownloads, async (object) => {
      const path = object.key.slice(prefix.length);
      // OCM reads every key as a manifest. Hidden files are settings, such as .kubernetesignore.
      files.push({ path, bytes: await this.#content(object), isManifest: !/(^|\/)\.[^/]*$/.test(path) });
    });
    await this.#cache.write(listingFile(hash), Buffer.from(JSON.stringify(listing)));
    return folderOfFiles("", files, (why) => new Error(`${why}; rename it`));
  }

  /** An ETag need not be a hash that we can check, so each cached object starts with its own. */
  async #content(object: ListedObject): Promise<Buffer> {
    if (object.size === 0) return Buffer.alloc(0);
    const cached = await this.#cache.read(digestOf(object));
    const kept = cached?.subarray(hashLength);
    if (kept && cached?.toString("latin1", 0, hashLength) === sha256(kept)) return kept;
    const bytes = await this.#meterFetch(() => this.#client.download(object)).catch((error: unknown) => {
      throw cannotRead(`the object ${object.key}`, error);
    });
    await this.#cache.write(digestOf(object), Buffer.concat([Buffer.from(sha256(bytes)), bytes]));
    return bytes;
  }

  async #cachedListing(hash: string): Promise<ListedObject[] | undefined> {
    const bytes = await this.#cache.read(listingFile(hash));
    return bytes && sha256(bytes).startsWith(hash) ? JSON.parse(bytes.toString()) : undefined;
  }

  async #cachedNames(revision: string): Promise<string[]> {
    const hash = parseRevision(revision)?.hash;
    return hash ? [listingFile(hash), ...((await this.#cachedListing(hash)) ?? []).map(digestOf)] : [];
  }

  #fail(error: unknown): never {
    throw cannotRead(this.#name, error);
  }
}

/** Without the empty objects by which consoles show folders. To find nothing is an error, as a missing folder is in Git. */
function filesAmong(objects: readonly ListedObject[], prefix: string): ListedObject[] {
  const folders = new Set(objects.map(({ key }) => key.replace(/\/?[^/]*$/, "")));
  const files = objects.filter(({ key, size }) => size > 0 || !(key.endsWith("/") || folders.has(key)));
  if (files.length === 0)
    throw new Problem("PathNotFound", `it holds no objects; upload some, or correct ${annotations.bucketPath}`);
  const { objectBytes, totalBytes } = bucketLimits;
  for (const { key, size } of files) {
    if (!key.startsWith(prefix) || !isPlainPath(key)) throw new Error(`the key "${key}" is no file's path; rename it`);
    if (size > objectBytes) throw tooLarge(`the object ${key}`, objectBytes);
  }
  if (files.reduce((sum, { size }) => sum + size, 0) > totalBytes) throw tooLarge("the sum of its objects", totalBytes);
  return files.sort((a, b) => (a.key < b.key ? -1 : 1));
}
