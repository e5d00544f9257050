import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, messageOf, Problem } from "../api/problem.ts";
import type { Logger } from "../kube/log.ts";

export type RouteHandler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

export interface HttpServer {
  readonly url: string;
  stop(): Promise<void>;
}

/** Serves exact paths at `HOST:PORT`. Without a host it is loopback. */
export async function serve(
  listen: string,
  routes: ReadonlyMap<string, RouteHandler>,
  log: Logger,
): Promise<HttpServer> {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(listen) ?? [];
  if (port === undefined || Number(port) > 65535)
    throw new Problem("InvalidFlag", "--listen must be HOST:PORT, such as 127.0.0.1:8080");

  const server = createServer({ requestTimeout: 30_000, headersTimeout: 10_000 }, async (request, response) => {
    const route = routes.get(request.url?.split("?")[0] ?? "");
    try {
      if (route) await route(request, response);
      else response.writeHead(404).end("not found\n");
    } catch (error) {
      log.warn({ error: messageOf(error) }, "request failed");
      if (!response.headersSent) response.writeHead(500);
      response.end();
    }
  });
  server.maxConnections = 256;
  await once(server.listen(Number(port), host || "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new Problem("InvalidFlag", `cannot serve at ${listen} (${errorCode(error)}); choose another --listen`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
