import { once } from "node:events";
import { isIP } from "node:net";
import { checkServerIdentity, connect, createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { unlessAborted } from "../concurrency.ts";
import type { Authentication } from "../credentials.ts";
import type { Tunnel } from "../proxy.ts";
import { type Endpoint, type HttpRequest, type HttpResponse, StaleConnection } from "./exchange.ts";
import { Http2Connection } from "./http2-connection.ts";
import { SocketPool } from "./socket-pool.ts";

/** The connections to one server under one TLS identity: HTTP/2 where the server offers it, and otherwise HTTP/1.1. */
export class ConnectionPool {
  readonly #identity: Authentication;
  readonly #endpoint: Endpoint;
  readonly #pathPrefix: string;
  readonly #retired = new AbortController();
  #sockets: SocketPool | undefined;
  #connections: Http2Connection[] = [];
  #connecting: Promise<void> | undefined;

  constructor(server: string, tunnel: Tunnel | undefined, identity: Authentication) {
    const url = new URL(server);
    this.#identity = identity;
    this.#endpoint = endpointOf(url, identity);
    this.#pathPrefix = url.pathname.replace(/\/$/, "");
    // The proxies' libraries make HTTP/1.1 agents alone. kubectl reads the same variable.
    if (tunnel || url.protocol === "http:" || process.env.DISABLE_HTTP2)
      this.#sockets = new SocketPool(this.#endpoint, tunnel);
  }

  serves({ ca, cert, key }: Authentication): boolean {
    return ca === this.#identity.ca && cert === this.#identity.cert && key === this.#identity.key;
  }

  /** Undefined when no connection has room for a request. Call `connect`, and ask again. */
  send(request: HttpRequest): Promise<HttpResponse> | undefined {
    const carrier = this.#sockets ?? this.#connections.find((connection) => connection.hasRoom);
    return carrier?.send({ ...request, path: this.#pathPrefix + request.path });
  }

  /** Opens one more connection for all who wait. */
  connect(signal: AbortSignal): Promise<void> {
    this.#connecting ??= this.#open().finally(() => {
      this.#connecting = undefined;
    });
    return unlessAborted(this.#connecting, signal);
  }

  /** Closes each connection as soon as it is idle. */
  retire(): void {
    this.#retired.abort(new StaleConnection("the connection was replaced"));
    this.#sockets?.retire();
    for (const connection of this.#connections) connection.retire();
  }

  close(): void {
    this.retire();
    this.#sockets?.close();
    for (const connection of this.#connections) connection.close();
  }

  async #open(): Promise<void> {
    const { url, options } = this.#endpoint;
    const { signal } = this.#retired;
    const socket = connect({ ...options, ALPNProtocols: ["h2", "http/1.1"] }).setKeepAlive(true, 15_000);
    try {
      await unlessAborted(once(socket, "secureConnect"), signal);
      if (socket.alpnProtocol !== "h2") {
        socket.destroy();
        this.#sockets = new SocketPool(this.#endpoint, undefined);
        return;
      }
      const connection = new Http2Connection(url, socket);
      await unlessAborted(connection.ready, signal);
      this.#connections = [...this.#connections.filter(({ isClosed }) => !isClosed), connection];
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }
}

/** The certificates are parsed here, once, rather than for each socket. */
function endpointOf(url: URL, { ca, cert, key, servername, rejectUnauthorized }: Authentication): Endpoint {
  const host = urlToHttpOptions(url).hostname ?? "";
  const name = servername || host;
  const options: Endpoint["options"] = {
    host,
    port: Number(url.port) || (url.protocol === "http:" ? 80 : 443),
    secureContext: createSecureContext({ ca, cert, key }),
    rejectUnauthorized,
    // Through a tunnel, Node would check a server that is named by its IP address against "localhost".
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    ...(!isIP(name) && { servername: name }),
  };
  return { url, options };
}
