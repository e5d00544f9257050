import { writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { pipeline } from "node:stream";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { listenOnLoopback } from "../../src/sandbox/network.ts";

/**
 * Stands between a client and the real API server, with the administrator's credentials. It records each request in
 * `requests`. Setting `intercept` to a function that returns true answers a request, or drops it, in the server's place.
 */
export async function startApiProxy(kubeconfig, proxyKubeconfig) {
  const { cluster, user } = loadClusterAccess({ kubeconfig });
  const agent = new https.Agent({
    keepAlive: true,
    ca: atob(cluster.caData),
    cert: atob(user.certData),
    key: atob(user.keyData),
  });
  const watches = new Set();
  const server = http.createServer(async (request, response) => {
    const url = new URL(request.url, cluster.server);
    const seen = {
      method: request.method,
      path: url.pathname,
      query: url.searchParams,
      isWatch: url.searchParams.has("watch"),
    };
    proxy.requests.push(seen);
    if (await proxy.intercept?.(seen, response, request)) return;
    const { host: _host, ...headers } = request.headers;
    const upstream = https.request(url, { method: request.method, headers, agent }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    upstream.on("error", () => response.destroy());
    request.pipe(upstream);
    if (seen.isWatch) watches.add(response.on("close", () => watches.delete(response)));
  });
  server.on("connection", () => proxy.connections++);
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "proxy",
    contexts: [{ name: "proxy", context: { cluster: "proxy" } }],
    clusters: [{ name: "proxy", cluster: { server: url } }],
  };
  writeFileSync(proxyKubeconfig, JSON.stringify(config));

  const proxy = {
    kubeconfig: proxyKubeconfig,
    requests: [],
    connections: 0,
    intercept: undefined,
    /** Requests other than watches whose path holds `text`, since the last `reset`. */
    matching: (text) => proxy.requests.filter(({ path, isWatch }) => !isWatch && path.includes(text)),
    writes: (text = "") => proxy.matching(text).filter(({ method }) => method !== "GET"),
    reset: () => proxy.requests.splice(0),
    cutWatches() {
      for (const response of watches) response.destroy();
    },
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  return proxy;
}

/** Answers as the API server does when it refuses. Returns true, for use in `intercept`. */
export function refuse(response, code, message = "refused by the test", headers = {}) {
  response.writeHead(code, { "Content-Type": "application/json", ...headers });
  response.end(JSON.stringify({ kind: "Status", code, message }));
  return true;
}
