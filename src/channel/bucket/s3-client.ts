import { createHash } from "node:crypto";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { AwsV4Signer } from "aws4fetch";
import { Problem } from "../../api/problem.ts";
import type { Access, BucketLogin } from "../access.ts";
import { bodyOf, failureOf, HttpClient } from "../network/http-client.ts";
import { bounded, readAll } from "../network/limits.ts";
import { readBody } from "../network/read.ts";
import { type BucketAddress, endpointOf, isRegion } from "./address.ts";
import { bucketLimits } from "./limits.ts";
import { errorCodeIn, type ListedObject, parseListing } from "./listing.ts";

const errorBytes = 64 * 1024;

/** Lists and downloads one bucket's objects. It follows no redirect, since a signature is for one host. */
export class S3Client {
  readonly #url: string;
  readonly #region: string;
  readonly #login: BucketLogin;
  readonly #client: HttpClient;

  constructor(address: BucketAddress, access: Access) {
    this.#login = access.credentials.bucket ?? {};
    ({ url: this.#url, region: this.#region } = endpointOf(address, this.#login.region));
    this.#client = new HttpClient(new URL(this.#url), access);
  }

  /** Every object under the prefix, or an error: part of a listing would prune the rest. */
  async list(prefix: string): Promise<ListedObject[]> {
    const { pageBytes, pages, objects } = bucketLimits;
    const found: ListedObject[] = [];
    const query = `${this.#url}?list-type=2${prefix && `&prefix=${encode(prefix)}`}`;
    for (let page = 0, url = query; page < pages && found.length <= objects; page++) {
      const listing = parseListing(await readBody(await this.#get(url), "a page of its listing", pageBytes));
      for (const object of listing.objects) found.push(object);
      if (!listing.next && found.length <= objects) return found;
      url = `${query}&continuation-token=${encode(listing.next ?? "")}`;
    }
    throw new Problem(
      "LimitExceeded",
      `its listing has more than ${objects} objects or ${pages} pages; subscribe to less`,
    );
  }

  /** The object as it was listed, or an error. */
  async download({ key, etag, size }: ListedObject): Promise<Buffer> {
    const changed = (): Error => new Error("it has changed since it was listed, or is damaged");
    const response = await this.#get(`${this.#url}/${key.split("/").map(encode).join("/")}`);
    const bytes = await readAll(bounded(bodyOf(response), size, changed));
    const { etag: served = etag, "x-amz-server-side-encryption": encryption = "AES256" } = response.headers;
    // The ETag is the MD5 of the content, except after an upload in parts or encryption with a managed key.
    const isMd5 = /^[0-9a-f]{32}$/.test(unquoted(etag)) && encryption === "AES256";
    const actual = isMd5 ? createHash("md5").update(bytes).digest("hex") : unquoted(served);
    if (bytes.length !== size || (etag && actual !== unquoted(etag))) throw changed();
    return bytes;
  }

  close(): void {
    this.#client.close();
  }

  async #get(url: string): Promise<IncomingMessage> {
    const response = await this.#client.send(new URL(url), await this.#sign(url));
    if (response.statusCode === 200) return response;
    const failure = failureOf(response);
    const region = String(response.headers["x-amz-bucket-region"] ?? "");
    const code = await readAll(bounded(response, errorBytes, () => failure)).then(errorCodeIn, () => undefined);
    const isElsewhere = isRegion(region) && region !== this.#region;
    const remedy = isElsewhere ? `; the bucket is in ${region}, so correct the URL or the Secret's Region` : "";
    throw new Error(`${failure.message}${code ? `: ${code}` : ""}${remedy}`, { cause: failure });
  }

  async #sign(url: string): Promise<OutgoingHttpHeaders> {
    const { keys } = this.#login;
    if (!keys) return {};
    const { headers } = await new AwsV4Signer({ ...keys, url, service: "s3", region: this.#region }).sign();
    const { authorization, ...signed } = Object.fromEntries(headers);
    return { ...signed, Authorization: authorization };
  }
}

/** As a signature encodes it, for servers that check the text which they were sent. */
function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

function unquoted(etag: string): string {
  return etag.replace(/^W\/|"/g, "");
}
