import type { IncomingMessage } from "node:http";
import type { Access } from "../access.ts";
import { describeAddress } from "../address.ts";
import { bodyOf, HttpClient } from "../network/http-client.ts";
import type { GitTransport } from "./transport.ts";

// Some hosts speak the smart protocol only to agents whose name starts so.
const headers = { "User-Agent": "git/fleetsync", "Git-Protocol": "version=2" };

/** Git's smart HTTP. */
export class HttpTransport implements GitTransport {
  readonly name: string;
  readonly #client: HttpClient;
  /** Where the repository turned out to be, after redirects. */
  #base: string;

  constructor(url: URL, access: Access) {
    this.name = describeAddress({ type: "http", url });
    this.#client = new HttpClient(url, access);
    this.#base = this.name;
  }

  async *advertisement(): AsyncIterable<Buffer> {
    const { url, response } = await this.#client.get(
      new URL(`${this.name}/info/refs?service=git-upload-pack`),
      headers,
    );
    this.#base = url.origin + url.pathname.replace(/\/info\/refs$/, "");
    yield* gitBody(response, "application/x-git-upload-pack-advertisement");
  }

  async *exchange(request: Buffer): AsyncIterable<Buffer> {
    const stated = { ...headers, "Content-Type": "application/x-git-upload-pack-request" };
    const response = await this.#client.send(new URL(`${this.#base}/git-upload-pack`), stated, request);
    yield* gitBody(response, "application/x-git-upload-pack-result");
  }

  close(): void {
    this.#client.close();
  }
}

function gitBody(response: IncomingMessage, contentType: string): AsyncIterable<Buffer> {
  if (response.statusCode !== 200 || response.headers["content-type"]?.startsWith(contentType)) return bodyOf(response);
  response.destroy();
  throw new Error("it does not answer as a Git server; check the URL");
}
