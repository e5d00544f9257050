import { typeMeta } from "../../api/object.ts";
import { type ClusterClaim, clusterClaims } from "../../api/registration/cluster-claim.ts";
import { openShiftClaims } from "../../api/upgrade/cluster-version.ts";
import {
  isWorkerPool,
  type MachineConfigPool,
  machineConfigPools,
  pausedForUpgrade,
  poolPauseRequest,
} from "../../api/upgrade/machine-config-pool.ts";
import { readConfigMap, readFacts } from "../../clusterversion/facts.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ServedObjects } from "../../kube/served-objects.ts";
import { manager } from "./store.ts";

const options = { manager };
const tasks = ["claims", "pools"];

/**
 * The agent's part on an OpenShift cluster: it keeps the claims of the cluster's id and version, and pauses the worker
 * pools for as long as an upgrade's work asks for that. So whatever removes the work also resumes them.
 */
export class OpenShiftAgent extends LoopController {
  readonly #objects: ServedObjects;
  readonly #claimed = new Map<string, string>();

  constructor(spoke: Cluster) {
    super(spoke, "openshift", { backoff: { first: 1000, longest: 60_000 } });
    this.#objects = new ServedObjects(spoke, () => {
      for (const task of tasks) this.loop.add(task);
    });
    for (const task of tasks) this.loop.addAtStart(task);
  }

  override stop(): Promise<void> {
    const stopped = super.stop();
    // Before waiting, since a reconcile may itself be waiting for a list.
    this.#objects.stop();
    return stopped;
  }

  protected async reconcile(task: string): Promise<undefined> {
    await (task === "claims" ? this.#keepClaims() : this.#keepPools());
    return undefined;
  }

  async #keepClaims(): Promise<void> {
    const facts = await readFacts(this.#objects.list);
    if (!facts) return;
    const existing = await this.#objects.list<ClusterClaim>(clusterClaims);
    const wanted = { [openShiftClaims.id]: facts.clusterID, [openShiftClaims.version]: facts.version };
    for (const [name, value] of Object.entries(wanted)) {
      const claim = existing.find(({ metadata }) => metadata.name === name);
      // ACM's add-on writes the same claims. Each value is written once, so that the two cannot fight.
      if (!value || (claim && (claim.spec?.value === value || this.#claimed.get(name) === value))) continue;
      await this.cluster.client.apply(
        clusterClaims,
        { ...typeMeta(clusterClaims), metadata: { name }, spec: { value } },
        options,
      );
      this.#claimed.set(name, value);
    }
  }

  async #keepPools(): Promise<void> {
    const pools = await this.#objects.list<MachineConfigPool>(machineConfigPools);
    if (pools.length === 0) return;
    const isWanted = (await readConfigMap(this.#objects.list, poolPauseRequest)) !== undefined;
    for (const pool of pools) {
      const patch = poolPatch(pool, isWanted);
      if (patch) await this.cluster.client.patch(machineConfigPools, pool.metadata, patch, options);
    }
  }
}

/** A pool that someone else had paused gets no mark, and so stays paused. One that someone resumes is not paused again. */
export function poolPatch(pool: MachineConfigPool, isPauseWanted: boolean): object | undefined {
  const { annotations, resourceVersion } = pool.metadata;
  const isMarked = annotations?.[pausedForUpgrade] !== undefined;
  if (isMarked === isPauseWanted || (isPauseWanted && (pool.spec?.paused || !isWorkerPool(pool)))) return undefined;
  const metadata = { resourceVersion, annotations: { [pausedForUpgrade]: isPauseWanted ? "true" : null } };
  return { metadata, spec: { paused: isPauseWanted } };
}
