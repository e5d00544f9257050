import http, { type ClientRequest, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { type ConnectionOptions, checkServerIdentity, createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import type { Authentication } from "./credentials.ts";
import type { Tunnel } from "./proxy.ts";

/** Kept-alive sockets to one server under one TLS identity, whose certificates are parsed once rather than per socket. */
export class SocketPool {
  readonly #identity: Authentication;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #options: https.RequestOptions;
  readonly #pathPrefix: string;

  constructor(server: string, tunnel: Tunnel | undefined, identity: Authentication) {
    const { ca, cert, key, servername, rejectUnauthorized } = identity;
    const url = new URL(server);
    const { hostname, port } = urlToHttpOptions(url);
    const pooling = { keepAlive: true, keepAliveMsecs: 15_000 };
    const tls: ConnectionOptions = {
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized,
      // Through a tunnel, Node would check a server that is named by its IP address against "localhost".
      checkServerIdentity: (_host, certificate) => checkServerIdentity(servername || (hostname ?? ""), certificate),
      ...(servername && { servername }),
    };
    this.#identity = identity;
    this.#protocol = url.protocol === "http:" ? http : https;
    this.#agent = tunnel?.(pooling) ?? new this.#protocol.Agent(pooling);
    this.#options = { hostname, port, agent: this.#agent, ...tls };
    this.#pathPrefix = url.pathname.replace(/\/$/, "");
  }

  serves({ ca, cert, key }: Authentication): boolean {
    return ca === this.#identity.ca && cert === this.#identity.cert && key === this.#identity.key;
  }

  request(method: string, path: string, headers: OutgoingHttpHeaders): ClientRequest {
    return this.#protocol.request({ ...this.#options, method, path: this.#pathPrefix + path, headers });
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
