import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { RecentlyUsed } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import { Semaphore } from "../../kube/concurrency.ts";
import { limits, mebibyte } from "../../manifest/limits.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { Access } from "../access.ts";
import { describeAddress } from "../address.ts";
import { type Meter, unmetered } from "../metrics.ts";
import { bodyOf, HttpClient } from "../network/http-client.ts";
import { bounded, readAll } from "../network/limits.ts";
import { type Catalog, cannotRead, type InUse, type Source } from "../source.ts";
import { folderOf, sha256, treeOf, type Unpacked, unpackChart } from "./archive.ts";
import { ChartIndex } from "./chart-index.ts";
import { chooseVersions, pinOf, pinsIn, revisionOf } from "./choose.ts";
import { helmLimits, tooLarge } from "./limits.ts";

interface FetchedIndex {
  readonly index: ChartIndex;
  readonly digest: string;
  readonly etag: string | undefined;
}

const headers = { "User-Agent": "fleetsync" };

/** A Helm repository. A revision names the chosen charts, and its files are one folder for each. */
export class ChartRepository implements Source {
  readonly #name: string;
  readonly #indexUrl: URL;
  readonly #client: HttpClient;
  readonly #folder: string;
  readonly #meterFetch: Meter;
  readonly #lock = new Semaphore(1);
  readonly #unpacked = new RecentlyUsed<string, Unpacked>(16 * mebibyte, ({ size }) => size + 1024);
  #fetched: FetchedIndex | undefined;

  constructor(url: URL, access: Access, cacheFolder: string, meterFetch = unmetered) {
    this.#meterFetch = meterFetch;
    this.#name = describeAddress({ type: "http", url }).replace(/\/index\.yaml$/, "");
    this.#indexUrl = new URL(`${this.#name}/index.yaml${url.search}`);
    this.#client = new HttpClient(url, access);
    this.#folder = cacheFolder;
  }

  async check(): Promise<Catalog> {
    const { index, digest } = await this.#list().catch((error: unknown) => {
      throw cannotRead(this.#name, error);
    });
    return { digest, resolve: ({ charts = {} }) => revisionOf(chooseVersions(index, charts)) };
  }

  open(revision: string, inUse: InUse): Promise<FileTree> {
    return this.#lock.run(async () => {
      const charts: Unpacked[] = [];
      for (const { pin, name, digest } of pinsIn(revision)) {
        const chart = this.#unpacked.get(pin) ?? (await this.#load(pin, name, digest));
        this.#unpacked.set(pin, chart);
        charts.push(chart);
        if (folderOf("", charts).size > limits.totalBytes) throw tooLarge("the sum of the charts", limits.totalBytes);
      }
      await this.#trim([revision, ...inUse()]);
      return treeOf(folderOf("", charts));
    });
  }

  cacheFolders(): string[] {
    return [this.#folder];
  }

  async close(discard: boolean): Promise<void> {
    this.#client.close();
    await this.#lock.run(async () => discard && rm(this.#folder, { recursive: true, force: true }));
  }

  async #list(): Promise<FetchedIndex> {
    const known = this.#fetched;
    const condition = known?.etag && { "If-None-Match": known.etag };
    const { response } = await this.#client.get(this.#indexUrl, { ...headers, ...condition });
    if (known && response.statusCode === 304) {
      response.resume();
      return known;
    }
    const { indexBytes } = helmLimits;
    const bytes = await readAll(bounded(bodyOf(response), indexBytes, () => tooLarge("index.yaml", indexBytes)));
    const digest = sha256(bytes);
    const index = digest === known?.digest ? known.index : new ChartIndex(new TextDecoder().decode(bytes));
    this.#fetched = { index, digest, etag: response.headers.etag };
    return this.#fetched;
  }

  async #load(pin: string, name: string, digest: string): Promise<Unpacked> {
    const file = join(this.#folder, fileNameOf(pin));
    const cached = await readFile(file).catch(() => undefined);
    const isIntact = cached && sha256(cached).startsWith(digest);
    const kept = isIntact && (await unpackChart(name, cached).catch(() => undefined));
    if (kept) return kept;
    try {
      const archive = await this.#meterFetch(() => this.#download(pin, name));
      const chart = await unpackChart(name, archive);
      const temporary = join(this.#folder, randomUUID());
      await mkdir(this.#folder, { recursive: true, mode: 0o700 });
      await writeFile(temporary, archive);
      await rename(temporary, file);
      return chart;
    } catch (error) {
      throw cannotRead(`chart ${pin.split("@")[0]} of ${this.#name}`, error);
    }
  }

  async #download(pin: string, name: string): Promise<Buffer> {
    const { index } = this.#fetched ?? (await this.#list());
    const release = index.versions(name).find((each) => pinOf(each) === pin);
    if (!release) throw new Problem("RevisionNotFound", "index.yaml no longer lists it");
    const url = release.urls
      .filter((text) => URL.canParse(text, this.#indexUrl.href))
      .map((text) => new URL(text, this.#indexUrl))
      .find(({ protocol }) => protocol === "https:" || protocol === "http:");
    if (!url) throw new Problem("InvalidChart", "index.yaml gives it no HTTP(S) URL; OCI registries are unsupported");

    const { response } = await this.#client.get(url, headers);
    const { archiveBytes } = helmLimits;
    const archive = await readAll(bounded(bodyOf(response), archiveBytes, () => tooLarge("its archive", archiveBytes)));
    if (!release.digest || sha256(archive) === release.digest) return archive;
    throw new Error("its archive does not have the digest that index.yaml gives; index the repository again");
  }

  async #trim(revisions: readonly string[]): Promise<void> {
    const kept = new Set(revisions.flatMap(pinsIn).map(({ pin }) => fileNameOf(pin)));
    for (const name of await readdir(this.#folder).catch(() => []))
      if (!kept.has(name)) await rm(join(this.#folder, name), { force: true, recursive: true });
  }
}

function fileNameOf(pin: string): string {
  return `${digestOf(pin)}.tgz`;
}
