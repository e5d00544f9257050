import type { Metrics } from "../kube/metrics.ts";
import { version } from "./version.ts";

/** The few of Prometheus' customary process metrics that cost nothing between scrapes. */
export function measureProcess(metrics: Metrics): void {
  const gauge = (name: string, help: string, read: () => number): void =>
    void metrics.gauge({ name, help, labels: [] }, () => [[{}, read()]]);
  gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
  gauge("process_start_time_seconds", "When the process started.", () => Math.round(performance.timeOrigin / 1000));
  gauge("nodejs_heap_size_used_bytes", "The JavaScript heap in use.", () => process.memoryUsage().heapUsed);
  metrics.gauge({ name: "fleetsync_build_info", help: "Always 1.", labels: ["version"] }, () => [[{ version }, 1]]);
}
