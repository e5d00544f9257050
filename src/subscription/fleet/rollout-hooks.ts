import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Cause } from "../destination.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { WriteErrors } from "./cluster-state.ts";
import { withWriteErrors } from "./cluster-state.ts";
import type { ObservedFleet } from "./decide.ts";
import type { AnsibleHook } from "./hooks/jobs.ts";
import { AnsibleHookRunner } from "./hooks/runner.ts";
import { chosenClusters } from "./placement/selection.ts";
import type { RolloutDecision } from "./rollout/decide-rollout.ts";
import { areAllDone, isFullyApplied } from "./rollout/decide-rollout.ts";
import { saveRecord } from "./save-record.ts";

/** Runs a Subscription's hooks at their points in a rollout, and keeps their record in its inventory. */
export class RolloutHooks {
  readonly #runtime: SubscriptionRuntime;
  readonly #runner: AnsibleHookRunner;

  constructor(cluster: Cluster, runtime: SubscriptionRuntime, wake: () => void) {
    this.#runtime = runtime;
    this.#runner = new AnsibleHookRunner(cluster, wake);
  }

  /** Returns why the rollout must wait, if it must. */
  runPrehooks(observed: ObservedFleet, inventory: Inventory): Promise<Cause | undefined> {
    return this.#run("prehook", observed, inventory);
  }

  /** Posthooks that have run are not waited for again when a cluster later becomes unhealthy. */
  async runPosthooks(
    rollout: RolloutDecision,
    errors: WriteErrors,
    observed: ObservedFleet,
    inventory: Inventory,
  ): Promise<Cause | undefined> {
    const hooks = observed.newest?.hooks ?? [];
    if (hooks.length === 0) return undefined;
    if (isFullyApplied(rollout, errors) && areAllDone(withWriteErrors(rollout.target.clusters, errors)))
      return this.#run("posthook", observed, inventory);
    const isPending = (inventory.checkpoint.fleet?.hooks?.finished ?? 0) < hooks.length;
    return isPending
      ? { reason: "PosthookRunning", message: "the posthooks wait until every cluster is healthy" }
      : undefined;
  }

  stop(): void {
    this.#runner.stop();
  }

  #run(
    type: AnsibleHook["type"],
    { newest, selection }: ObservedFleet,
    inventory: Inventory,
  ): Promise<Cause | undefined> {
    const { subscription, rights } = this.#runtime;
    return this.#runner.run(type, {
      subscription,
      account: rights.account,
      hooks: newest?.hooks ?? [],
      revision: newest?.revision ?? "",
      run: inventory.checkpoint.fleet?.rollout?.run ?? "",
      clusters: chosenClusters(selection),
      record: () => inventory.checkpoint.fleet?.hooks,
      save: (hooks) => saveRecord(inventory, { ...inventory.checkpoint.fleet, hooks }),
    });
  }
}
