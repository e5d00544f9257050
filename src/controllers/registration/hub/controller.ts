import { clusterCondition, type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../../apply/pipeline.ts";
import type { Cancel } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { unlessAborted } from "../../../kube/concurrency.ts";
import type { LoopController } from "../../../kube/control-loop.ts";
import type { Metrics } from "../../../kube/metrics.ts";
import { measureVerdicts } from "../../../kube/verdict-metric.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import { judgeCluster } from "../../../verdict/cluster.ts";
import { eventFor } from "../../../verdict/event.ts";
import type { Verdict } from "../../../verdict/verdict.ts";
import { CsrApprover } from "./csr-approver.ts";
import { LeaseController } from "./leases.ts";
import { ManagedClusterController } from "./managed-clusters.ts";

export interface RegistrationOptions {
  /** With any, these users' first requests are approved, and every new cluster is accepted. */
  readonly clusterAutoApprovalUsers?: readonly string[];
}

/** The hub's side of registration. */
export class RegistrationController {
  readonly #hub: Cluster;
  readonly #pipeline: Pipeline;
  readonly #trustedUsers: readonly string[];
  readonly #stopped = new AbortController();
  #clusters: SharedWatch<ManagedCluster> | undefined;
  #parts: LoopController[] = [];

  constructor(hub: Cluster, pipeline: Pipeline, options: RegistrationOptions) {
    this.#hub = hub;
    this.#pipeline = pipeline;
    this.#trustedUsers = options.clusterAutoApprovalUsers ?? [];
  }

  async start(): Promise<void> {
    const { signal } = this.#stopped;
    this.#clusters = this.#hub.watches.open(managedClusters);
    const { informer } = this.#clusters;
    if (!(await unlessAborted(informer.listed(), signal).catch(() => false)) || signal.aborted) return;
    const { metrics, clock, events } = this.#hub;
    const judge = (cluster: ManagedCluster): Verdict => judgeCluster(cluster, clock.now());
    const cancels = [
      measureClusters(metrics, () => informer.items()),
      measureVerdicts(metrics, managedClusters, () => informer.items().map(judge)),
      informer.listen((before, after) => {
        const event = before && after && eventFor(judge(before), judge(after));
        if (event) events.record(after, event.type, event.reason, event.message);
      }),
    ];
    for (const cancel of cancels) signal.addEventListener("abort", cancel);
    this.#parts = [
      new ManagedClusterController(this.#hub, this.#pipeline, this.#trustedUsers.length > 0),
      new LeaseController(this.#hub),
      new CsrApprover(this.#hub, this.#trustedUsers),
    ];
    // Not awaited: a kind that one of them cannot list must not hold up the hub.
    for (const part of this.#parts) void part.start();
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#parts.map((part) => part.stop()));
    this.#clusters?.release();
  }
}

const clusters = {
  name: "fleetsync_clusters",
  help: "ManagedClusters, by whether they are accepted and by their Available condition.",
  labels: ["accepted", "available"],
} as const;

function measureClusters(metrics: Metrics, all: () => ManagedCluster[]): Cancel {
  return metrics.gauge(clusters, () =>
    all().map((cluster) => {
      const accepted = cluster.spec?.hubAcceptsClient ? "True" : "False";
      return [{ accepted, available: clusterCondition(cluster, "available")?.status ?? "Unknown" }, 1];
    }),
  );
}
