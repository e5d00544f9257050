import { type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../../apply/pipeline.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { unlessAborted } from "../../../kube/concurrency.ts";
import type { LoopController } from "../../../kube/control-loop.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import { Approver } from "./approver.ts";
import { Heartbeats } from "./heartbeats.ts";
import { Lifecycle } from "./lifecycle.ts";
import { measureClusters } from "./metrics.ts";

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
    signal.addEventListener(
      "abort",
      measureClusters(this.#hub.metrics, () => informer.items()),
    );
    this.#parts = [
      new Lifecycle(this.#hub, this.#pipeline, this.#trustedUsers.length > 0),
      new Heartbeats(this.#hub),
      new Approver(this.#hub, this.#trustedUsers),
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
