import http from "node:http";
import https from "node:https";
import { errorCode } from "../../api/problem.ts";
import type { Tunnel } from "../proxy.ts";
import { type Endpoint, type HttpRequest, type HttpResponse, mayRepeat, StaleConnection } from "./exchange.ts";

/** HTTP/1.1, on kept-alive sockets that carry one request at a time. */
export class SocketPool {
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #options: Endpoint["options"];

  constructor({ url, options }: Endpoint, tunnel: Tunnel | undefined) {
    const pooling = { keepAlive: true, keepAliveMsecs: 15_000 };
    this.#protocol = url.protocol === "http:" ? http : https;
    this.#agent = tunnel?.(pooling) ?? new this.#protocol.Agent(pooling);
    this.#options = options;
  }

  send(request: HttpRequest): Promise<HttpResponse> {
    const { method, path, headers, payload, signal } = request;
    const outgoing = this.#protocol.request({ ...this.#options, agent: this.#agent, method, path, headers });
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => {
        outgoing.destroy(signal.reason);
        // A request that still waits for a proxy's tunnel has no socket, and so does not report its end.
        reject(signal.reason);
      });
      outgoing.on("response", (body) => resolve({ status: body.statusCode ?? 0, headers: body.headers, body }));
      outgoing.on("error", (error) => {
        const isStale = outgoing.reusedSocket && errorCode(error) === "ECONNRESET" && mayRepeat(request);
        reject(isStale ? new StaleConnection(error.message) : error);
      });
      outgoing.end(payload);
    });
  }

  /** Closes the idle sockets now, and each of the others when its request ends. */
  retire(): void {
    this.#agent.maxFreeSockets = 0;
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  close(): void {
    this.#agent.destroy();
  }
}
