import type { IncomingMessage } from "node:http";
import { annotations } from "../../api/keys.ts";
import { isRecord } from "../../api/object.ts";
import { errorCode, Problem } from "../../api/problem.ts";
import type { Access } from "../access.ts";
import { sha256 } from "../archive/memory-tree.ts";
import { bodyOf, HttpClient } from "../network/http-client.ts";
import { bounded, readAll, tooLarge } from "../network/limits.ts";
import { parseJson, readBody } from "../network/read.ts";
import { describeOciAddress, isDigest, isTag, type OciAddress } from "./address.ts";
import { loginFor } from "./docker-config.ts";
import { ociLimits } from "./limits.ts";
import { RegistryLogin } from "./login.ts";
import { type Layer, manifestTypes } from "./manifest.ts";

export function registryUrl({ host }: OciAddress, { plainHttp }: Access): URL {
  return new URL(`${plainHttp ? "http" : "https"}://${host}`);
}

export function digestOfBlob(bytes: Buffer): string {
  return `sha256:${sha256(bytes)}`;
}

/** One repository of a registry, by OCI's distribution API. Whatever is fetched by digest is checked against it. */
export class Registry {
  readonly name: string;
  readonly #base: URL;
  readonly #client: HttpClient;
  readonly #login: RegistryLogin;

  constructor(address: OciAddress, access: Access) {
    const url = registryUrl(address, access);
    const { registryLogins, clientCertificate, authorization = loginFor(address, registryLogins) } = access.credentials;
    this.name = describeOciAddress(address);
    this.#base = new URL(`/v2/${address.path}/`, url);
    this.#client = new HttpClient(url, { ...access, credentials: { clientCertificate } });
    this.#login = new RegistryLogin(url, address.path, {
      ...access,
      credentials: { clientCertificate, authorization },
    });
  }

  /** All of them or an error, since part of a list would choose a lower version. */
  async tags(): Promise<string[]> {
    const { tagListBytes, tagPages } = ociLimits;
    const pages: unknown[][] = [];
    let size = 0;
    for (let url: URL | undefined = new URL("tags/list?n=1000", this.#base); url; ) {
      if (pages.length === tagPages) throw new Problem("LimitExceeded", `its tags fill more than ${tagPages} pages`);
      const response = await this.#request(url);
      const bytes = await readBody(response, "its list of tags", tagListBytes);
      size += bytes.length;
      if (size > tagListBytes) throw tooLarge("its list of tags", tagListBytes);
      const page = parseJson(bytes);
      const tags = isRecord(page) && page.tags === null ? [] : isRecord(page) && page.tags;
      if (!Array.isArray(tags)) throw new Error("it does not answer as a registry; check the URL");
      pages.push(tags);
      url = nextPage(response, url);
    }
    return pages.flat().filter((tag): tag is string => typeof tag === "string" && isTag(tag));
  }

  /** Undefined if the tag or digest is not there. Registries do not count a HEAD request as a pull. */
  async digestOf(reference: string): Promise<string | undefined> {
    const response = await this.#request(new URL(`manifests/${reference}`, this.#base), "HEAD");
    if (response.statusCode === 404) return void response.resume();
    await readAll(bodyOf(response));
    const stated = String(response.headers["docker-content-digest"]);
    return isDigest(stated) ? stated : digestOfBlob(await this.manifest(reference));
  }

  async manifest(reference: string): Promise<Buffer> {
    const response = await this.#request(new URL(`manifests/${reference}`, this.#base));
    const bytes = await readBody(response, "its manifest", ociLimits.manifestBytes);
    if (isDigest(reference) && digestOfBlob(bytes) !== reference) throw mismatch("its manifest", reference);
    return bytes;
  }

  /** The caller has bounded the layer's size. */
  async blob({ digest, size }: Layer): Promise<Buffer> {
    const response = await this.#request(new URL(`blobs/${digest}`, this.#base));
    const bytes = await readAll(bounded(bodyOf(response), size, () => mismatch("a layer", digest)));
    if (digestOfBlob(bytes) !== digest) throw mismatch("a layer", digest);
    return bytes;
  }

  close(): void {
    this.#client.close();
    this.#login.close();
  }

  async #request(target: URL, method: "GET" | "HEAD" = "GET", mayLogIn = true): Promise<IncomingMessage> {
    const Authorization = await this.#login.header();
    const Accept = [...manifestTypes, "application/json", "*/*"].join(", ");
    const { url, response } = await this.#client.get(target, { Accept, Authorization }, method).catch(explainPlainHttp);
    // The storage that a registry redirects to has no say in where credentials go.
    if (response.statusCode !== 401 || url.origin !== this.#base.origin || !mayLogIn) return response;
    response.resume();
    return this.#login.accept(response, Authorization) ? this.#request(target, method, false) : response;
  }
}

function nextPage({ headers }: IncomingMessage, current: URL): URL | undefined {
  const link = /<([^>]*)>[^,<]*rel="?next/.exec(String(headers.link))?.[1];
  if (link === undefined) return undefined;
  // A registry behind a proxy may not know its own scheme or host.
  const { pathname, search } = new URL(link, current);
  return new URL(current.origin + pathname + search);
}

function mismatch(what: string, digest: string): Error {
  return new Error(`${what} does not match its digest ${digest}; push it again`);
}

function explainPlainHttp(error: unknown): never {
  if (errorCode(error) !== "EPROTO") throw error;
  const remedy = `for plain HTTP, set ${annotations.plainHttp}: "true" on the Channel, or give render --plain-http`;
  throw new Error(`it does not answer with TLS; ${remedy}`, { cause: error });
}
