import { messageOf } from "../api/problem.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { Metrics } from "../kube/metrics.ts";
import type { RouteHandler } from "./http-server.ts";
import { version } from "./version.ts";

export interface Readiness {
  readonly ready: boolean;
  readonly message: string;
}

const plainText = "text/plain; charset=utf-8";
const apiTimeout = 3000;
const cacheMilliseconds = 1000;

/** `/healthz`, `/readyz` and `/metrics`. It also turns the cluster's metrics on. */
export async function probeRoutes(cluster: Cluster, readiness: () => Readiness): Promise<Map<string, RouteHandler>> {
  const { metrics } = cluster;
  await metrics.enable();
  measureProcess(metrics);
  const checkApiServer = apiServerCheck(cluster);
  const readyz: RouteHandler = async (_request, response) => {
    const outage = await checkApiServer();
    const { ready, message } = outage ? { ready: false, message: outage } : readiness();
    response.writeHead(ready ? 200 : 503, { "Content-Type": plainText }).end(`${message}\n`);
  };
  const scrape: RouteHandler = async (_request, response) => {
    const text = await metrics.text();
    response.writeHead(200, { "Content-Type": `${plainText}; version=0.0.4` }).end(text);
  };
  // Liveness does not depend on the API server: a restart would fix nothing, and would lose the cache.
  const healthz: RouteHandler = (_request, response) => void response.end("ok\n");
  return new Map(Object.entries({ "/healthz": healthz, "/readyz": readyz, "/metrics": scrape }));
}

/** Says why the API server does not answer us, if it does not. However often it is asked, it sends one request a second. */
function apiServerCheck({ client }: Cluster): () => Promise<string | undefined> {
  let last: { outage: Promise<string | undefined>; until: number } | undefined;
  return () => {
    if (last && performance.now() < last.until) return last.outage;
    const signal = AbortSignal.timeout(apiTimeout);
    const outage = client.connection.json({ method: "GET", path: "/api", signal }).then(
      () => undefined,
      (error: unknown) =>
        signal.aborted ? `the API server has not answered within ${apiTimeout / 1000} s` : messageOf(error),
    );
    last = { outage, until: performance.now() + cacheMilliseconds };
    return outage;
  };
}

/** The few of Prometheus' customary process metrics that cost nothing between scrapes. */
function measureProcess(metrics: Metrics): void {
  const gauge = (name: string, help: string, read: () => number): void =>
    void metrics.gauge({ name, help, labels: [] }, () => [[{}, read()]]);
  gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  gauge("process_start_time_seconds", "When the process started.", () => Math.round(performance.timeOrigin / 1000));
  gauge("nodejs_heap_size_used_bytes", "The JavaScript heap in use.", () => process.memoryUsage().heapUsed);
  metrics.gauge({ name: "fleetsync_build_info", help: "Always 1.", labels: ["version"] }, () => [[{ version }, 1]]);
}
