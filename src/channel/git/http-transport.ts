import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Access } from "../access.ts";
import { describeAddress } from "../address.ts";
import { bodyOf, HttpClient } from "../network/http-client.ts";
import { GitHubAppLogin } from "./github-app.ts";
import type { GitTransport } from "./transport.ts";

// Some hosts speak the smart protocol only to agents whose name starts so.
const headers = { "User-Agent": "git/fleetsync", "Git-Protocol": "version=2" };

/** Git's smart HTTP. */
export class HttpTransport implements GitTransport {
  readonly name: string;
  readonly #client: HttpClient;
  readonly #app: GitHubAppLogin | undefined;
  /** Where the repository turned out to be, after redirects. */
  #base: string;

  constructor(url: URL, access: Access) {
    this.name = describeAddress({ type: "http", url });
    this.#client = new HttpClient(url, access);
    const { githubApp } = access.credentials;
    this.#app = githubApp && new GitHubAppLogin(githubApp, url, access);
    this.#base = this.name;
  }

  async *advertisement(): AsyncIterable<Buffer> {
    const { url, response } = await this.#client.get(
      new URL(`${this.name}/info/refs?service=git-upload-pack`),
      await this.#headers(),
    );
    this.#base = url.origin + url.pathname.replace(/\/info\/refs$/, "");
    yield* this.#bodyOf(response, "application/x-git-upload-pack-advertisement");
  }

  async *exchange(request: Buffer): AsyncIterable<Buffer> {
    const stated = { ...(await this.#headers()), "Content-Type": "application/x-git-upload-pack-request" };
    const response = await this.#client.send(new URL(`${this.#base}/git-upload-pack`), stated, request);
    yield* this.#bodyOf(response, "application/x-git-upload-pack-result");
  }

  close(): void {
    this.#client.close();
    this.#app?.close();
  }

  async #headers(): Promise<OutgoingHttpHeaders> {
    return { ...headers, Authorization: await this.#app?.header() };
  }

  #bodyOf(response: IncomingMessage, contentType: string): AsyncIterable<Buffer> {
    // A token that does not cover the repository gets 404, and a new one may.
    if ([401, 403, 404].includes(response.statusCode ?? 0)) this.#app?.forget();
    return gitBody(response, contentType);
  }
}

function gitBody(response: IncomingMessage, contentType: string): AsyncIterable<Buffer> {
  if (response.statusCode !== 200 || response.headers["content-type"]?.startsWith(contentType)) return bodyOf(response);
  response.destroy();
  throw new Error("it does not answer as a Git server; check the URL");
}
