import { createHash, type Hash } from "node:crypto";
import { RecentlyUsed } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import { mebibyte } from "../../api/quantity.ts";
import { limits } from "../../manifest/limits.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { Access } from "../access.ts";
import { describeAddress } from "../address.ts";
import { FileCache } from "../archive/file-cache.ts";
import { folderOf, sha256, type Unpacked } from "../archive/memory-tree.ts";
import { RevisionCache } from "../archive/revision-cache.ts";
import { type Meter, unmetered } from "../metrics.ts";
import { HttpClient } from "../network/http-client.ts";
import { tooLarge } from "../network/limits.ts";
import { boundedBody, readBody } from "../network/read.ts";
import { ociAddressIn } from "../oci/address.ts";
import { type Catalog, cannotRead, type InUse, type Selector, type Source, type SourceSettings } from "../source.ts";
import { unpackChart } from "./archive.ts";
import { ChartIndex, type ChartVersion } from "./chart-index.ts";
import { chooseVersions, pinOf, pinsIn, revisionOf } from "./choose.ts";
import { helmLimits } from "./limits.ts";

interface FetchedIndex {
  readonly index: ChartIndex;
  readonly digest: string;
  readonly etag: string | undefined;
}

/** A Helm repository. A revision names the chosen charts, and its files are one folder for each. */
export class ChartRepository implements Source {
  readonly #name: string;
  readonly #indexUrl: URL;
  readonly #client: HttpClient;
  readonly #access: Access;
  readonly #cache: FileCache;
  readonly #meterFetch: Meter;
  readonly #revisions: RevisionCache;
  readonly #unpacked = new RecentlyUsed<string, Unpacked>(16 * mebibyte, ({ size }) => size + 1024);
  #fetched: FetchedIndex | undefined;

  constructor(url: URL, { access, cacheFolder, meterFetch = unmetered }: SourceSettings) {
    this.#meterFetch = meterFetch;
    this.#name = describeAddress({ type: "http", url }).replace(/\/index\.yaml$/, "");
    this.#indexUrl = new URL(`${this.#name}/index.yaml${url.search}`);
    this.#client = new HttpClient(url, access);
    this.#access = access;
    this.#cache = new FileCache(cacheFolder);
    this.#revisions = new RevisionCache({
      files: this.#cache,
      load: (revision) => this.#loadCharts(revision),
      namesOf: async (revision) => pinsIn(revision).map(({ pin }) => fileNameOf(pin)),
      // One repository serves many Subscriptions, so its charts share the budget of `#unpacked` instead.
      keepsUnpacked: false,
    });
  }

  async check(selectors: readonly Selector[] = []): Promise<Catalog> {
    const { index, digest } = await this.#list().catch((error: unknown) => {
      throw cannotRead(this.#name, error);
    });
    // A filter without a name searches every chart, which is too much to parse in one go when it is resolved.
    const covers = ({ revision, charts }: Selector): boolean => Boolean(revision || charts?.name) || index.isAllRead;
    if (!selectors.every(covers)) await index.readAll();
    return { digest, covers, resolve: ({ charts = {} }) => revisionOf(chooseVersions(index, charts)) };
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

  async #list(): Promise<FetchedIndex> {
    const known = this.#fetched;
    const { response } = await this.#client.get(this.#indexUrl, known?.etag ? { "If-None-Match": known.etag } : {});
    if (known && response.statusCode === 304) {
      response.resume();
      return known;
    }
    const hash = createHash("sha256");
    const read = await ChartIndex.of(hashing(hash, boundedBody(response, "index.yaml", helmLimits.indexBytes)));
    const digest = hash.digest("hex");
    // The known one has parsed its charts already.
    const index = digest === known?.digest ? known.index : read;
    this.#fetched = { index, digest, etag: response.headers.etag };
    return this.#fetched;
  }

  async #loadCharts(revision: string): Promise<Unpacked> {
    const charts: Unpacked[] = [];
    for (const { pin, name, digest } of pinsIn(revision)) {
      const chart = this.#unpacked.get(pin) ?? (await this.#load(pin, name, digest));
      this.#unpacked.set(pin, chart);
      charts.push(chart);
      if (folderOf("", charts).size > limits.totalBytes) throw tooLarge("the sum of the charts", limits.totalBytes);
    }
    return folderOf("", charts);
  }

  async #load(pin: string, name: string, digest: string): Promise<Unpacked> {
    const cached = await this.#cache.read(fileNameOf(pin));
    const isIntact = cached && sha256(cached).startsWith(digest);
    const kept = isIntact && (await unpackChart(name, cached).catch(() => undefined));
    if (kept) return kept;
    try {
      const archive = await this.#meterFetch(() => this.#download(pin, name));
      const chart = await unpackChart(name, archive);
      await this.#cache.write(fileNameOf(pin), archive);
      return chart;
    } catch (error) {
      throw cannotRead(`chart ${pin.split("@")[0]} of ${this.#name}`, error);
    }
  }

  async #download(pin: string, name: string): Promise<Buffer> {
    const { index } = this.#fetched ?? (await this.#list());
    const release = index.versions(name).find((each) => pinOf(each) === pin);
    if (!release) throw new Problem("RevisionNotFound", "index.yaml no longer lists it");
    const { archive, manifestDigest } = await this.#fetchArchive(release);
    // For a chart in a registry, indexes give either digest.
    if (!release.digest || release.digest === sha256(archive) || `sha256:${release.digest}` === manifestDigest)
      return archive;
    throw new Error("its archive does not have the digest that index.yaml gives; index the repository again");
  }

  async #fetchArchive({ urls, version }: ChartVersion): Promise<{ archive: Buffer; manifestDigest?: string }> {
    const [url] = urls.flatMap((text) => archiveUrl(text, this.#indexUrl) ?? []);
    if (url) {
      const { response } = await this.#client.get(url);
      return { archive: await readBody(response, "its archive", helmLimits.archiveBytes) };
    }
    const [address] = urls.flatMap((text) => ociAddressIn(text) ?? []);
    if (!address?.path) throw new Problem("InvalidChart", "index.yaml gives it no HTTP(S) or oci:// URL");
    const { pullListedChart } = await import("../oci/listed-chart.ts");
    return pullListedChart(address, version, this.#indexUrl, this.#access);
  }
}

/** As in Helm, a relative URL takes the index's query, which may be a signature and so stays with its origin. */
function archiveUrl(text: string, indexUrl: URL): URL | undefined {
  const url = URL.canParse(text, indexUrl.href) ? new URL(text, indexUrl) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") return undefined;
  if (!URL.canParse(text) && url.origin === indexUrl.origin && indexUrl.search) url.search = indexUrl.search;
  return url;
}

async function* hashing(hash: Hash, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
}

function fileNameOf(pin: string): string {
  return `${digestOf(pin)}.tgz`;
}
