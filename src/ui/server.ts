import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, messageOf, Problem } from "../api/problem.ts";

export type PageHandler = (response: ServerResponse, query: URLSearchParams) => void | Promise<void>;

export interface DashboardServer {
  readonly url: string;
  stop(): Promise<void>;
}

const headers = {
  "Content-Security-Policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // The browser then refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "Cache-Control": "no-store",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

/** The same folder whether this module runs from `src` or from `dist`. */
const builtPage = new URL("../../dist/ui/page/", import.meta.url);

const files = [
  ["/", "index.html", "text/html"],
  ["/page.js", "page.js", "text/javascript"],
  ["/page.css", "page.css", "text/css"],
  ["/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

export function answer(response: ServerResponse, status: number, body: string, type = "text/plain"): void {
  response.writeHead(status, { "Content-Type": `${type}; charset=utf-8` }).end(body);
}

/** Serves the page and these routes on loopback, to this machine's browsers alone. Port 0 is any free one. */
export async function servePage(port: number, dataRoutes: Record<string, PageHandler>): Promise<DashboardServer> {
  const routes = new Map(Object.entries(dataRoutes));
  for (const [path, file, type] of files)
    routes.set(path, async (response) => answer(response, 200, await readFile(new URL(file, builtPage), "utf8"), type));

  const server = createServer({ requestTimeout: 10_000, headersTimeout: 10_000 }, async (request, response) => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    const [path = "", query] = (request.url ?? "").split("?");
    const route = routes.get(path);
    const refusal = refusalOf(request, path);
    if (refusal) return answer(response, 403, refusal);
    if (request.method !== "GET") return answer(response.setHeader("Allow", "GET"), 405, "the dashboard is read-only");
    if (!route) return answer(response, 404, "not found");
    try {
      await route(response, new URLSearchParams(query));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else answer(response, 500, messageOf(error));
    }
  });
  server.maxConnections = 128;
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new Problem("PortUnavailable", `cannot serve on port ${port} (${errorCode(error)}); choose another --port`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Another site can point its own name at loopback, or have a browser call ours. Any port will do, for `ssh -L`. */
function refusalOf({ headers }: IncomingMessage, path: string): string | undefined {
  const { host = "", origin, "sec-fetch-site": site = "none" } = headers;
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i.test(host))
    return "the dashboard answers only at 127.0.0.1 or localhost";
  const isForeign = (origin !== undefined && origin !== `http://${host}`) || !["none", "same-origin"].includes(site);
  // A link to the page is harmless.
  return isForeign && path !== "/" ? "the dashboard answers only its own page" : undefined;
}
