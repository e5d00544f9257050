import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { unescape as percentDecode } from "node:querystring";
import { errorCode } from "../../api/problem.ts";
import { gitLimits } from "./limits.ts";
import type { GitTransport } from "./transport.ts";

const advertisementPath = "/info/refs?service=git-upload-pack";
const mostRedirects = 5;

/** Git's smart HTTP, over connections that belong to this repository alone. */
export class HttpTransport implements GitTransport {
  readonly name: string;
  readonly #origin: string;
  readonly #authorization: string | undefined;
  readonly #agents = { http: new http.Agent({ keepAlive: true }), https: new https.Agent({ keepAlive: true }) };
  /** Where the repository turned out to be, after redirects. */
  #base: string;

  constructor(url: URL) {
    const login = `${percentDecode(url.username)}:${percentDecode(url.password)}`;
    this.name = url.origin + url.pathname.replace(/\/+$/, "");
    this.#origin = url.origin;
    this.#authorization = login === ":" ? undefined : `Basic ${Buffer.from(login).toString("base64")}`;
    this.#base = this.name;
  }

  async *advertisement(): AsyncIterable<Buffer> {
    let url = new URL(this.name + advertisementPath);
    for (let redirects = 0; ; redirects++) {
      const response = await this.#send(url);
      const { location } = response.headers;
      if (!location || !String(response.statusCode).startsWith("3")) {
        this.#base = url.origin + url.pathname.replace(/\/info\/refs$/, "");
        return yield* body(response, "application/x-git-upload-pack-advertisement");
      }
      response.destroy();
      const next = new URL(location, url);
      if (redirects === mostRedirects) throw new Error("it redirects too many times");
      if (next.protocol !== "https:" && next.protocol !== url.protocol) throw new Error("it redirects away from HTTPS");
      url = next;
    }
  }

  async *exchange(request: Buffer): AsyncIterable<Buffer> {
    yield* body(
      await this.#send(new URL(`${this.#base}/git-upload-pack`), request),
      "application/x-git-upload-pack-result",
    );
  }

  close(): void {
    this.#agents.http.destroy();
    this.#agents.https.destroy();
  }

  #send(url: URL, payload?: Buffer): Promise<IncomingMessage> {
    const isSecure = url.protocol === "https:";
    const headers = {
      // Some hosts speak the smart protocol only to agents whose name starts so.
      "User-Agent": "git/fleetsync",
      "Git-Protocol": "version=2",
      ...(payload && { "Content-Type": "application/x-git-upload-pack-request", "Content-Length": payload.length }),
      ...(this.#authorization && url.origin === this.#origin && { Authorization: this.#authorization }),
    };
    const options = {
      method: payload ? "POST" : "GET",
      headers,
      agent: isSecure ? this.#agents.https : this.#agents.http,
      timeout: gitLimits.silenceMilliseconds,
      signal: AbortSignal.timeout(gitLimits.requestMilliseconds),
    };
    return new Promise((resolve, reject) => {
      let answer: IncomingMessage | undefined;
      const request = (isSecure ? https : http).request(url, options, (response) => {
        answer = response;
        resolve(response);
      });
      request.on("timeout", () => {
        (answer ?? request).destroy(new Error(`no answer within ${gitLimits.silenceMilliseconds / 1000} s`));
      });
      request.on("error", (error) => {
        if (!answer && request.reusedSocket && errorCode(error) === "ECONNRESET") resolve(this.#send(url, payload));
        else reject(error);
      });
      request.end(payload);
    });
  }
}

const statusMeanings: Record<number, string> = {
  401: "it needs credentials, or refused those given",
  403: "access is denied; check the credentials",
  404: "there is no such repository, or it needs credentials",
};

async function* body(response: IncomingMessage, contentType: string): AsyncIterable<Buffer> {
  const status = response.statusCode ?? 0;
  if (status !== 200 || !response.headers["content-type"]?.startsWith(contentType)) {
    response.destroy();
    if (status === 200) throw new Error("it does not answer as a Git server; check the URL");
    throw new Error(`${statusMeanings[status] ?? "the server failed"} (HTTP ${status})`);
  }
  try {
    yield* response;
  } catch (error) {
    throw errorCode(error) === "ECONNRESET" ? new Error("the connection was cut short") : error;
  }
}
