import { typeMeta } from "../../api/object.ts";
import { type ClusterVersion, clusterVersionName, clusterVersions } from "../../api/upgrade/cluster-version.ts";
import { type MachineConfigPool, machineConfigPools } from "../../api/upgrade/machine-config-pool.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { asSimulator } from "../field-manager.ts";
import { Pacer, simulatedLabel } from "./simulation.ts";

const machineCount = 3;

/**
 * A pool one step on, or undefined if it has none to take. The machine-config operator renders each release's
 * configuration for every pool, and rolls it out to those that are not paused.
 */
export function nextPool(pool: MachineConfigPool, version: string): MachineConfigPool | undefined {
  const { metadata, spec, status } = pool;
  const configuration = { name: `rendered-${metadata.name}-${version}` };
  if (spec?.configuration?.name !== configuration.name) return { ...pool, spec: { ...spec, configuration } };
  if (spec.paused || status?.configuration?.name === configuration.name) return undefined;
  return { ...pool, status: { configuration, machineCount, updatedMachineCount: machineCount } };
}

/** Simulates the machine-config operator, with the pools `master` and `worker`. */
export class PoolSimulator extends LoopController {
  readonly #pools: Informer<MachineConfigPool>;
  readonly #versions: Informer<ClusterVersion>;
  readonly #pacer: Pacer;

  constructor(cluster: Cluster, stepInterval: number) {
    super(cluster, "simulated-machine-config");
    this.#pools = this.loop.watchPrimary(machineConfigPools);
    this.#versions = this.loop.watch(clusterVersions, () => this.#pools.items().map(({ metadata }) => metadata.name));
    this.#pacer = new Pacer(stepInterval);
  }

  protected override async started(): Promise<void> {
    for (const name of ["master", "worker"].filter((each) => !this.#pools.get(each))) {
      const pool = {
        ...typeMeta(machineConfigPools),
        metadata: { name, labels: simulatedLabel },
        spec: { paused: false },
      };
      await this.cluster.client.create(machineConfigPools, pool, asSimulator);
    }
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const pool = this.#pools.get(name);
    const version = this.#versions.get(clusterVersionName)?.status?.history[0]?.version;
    const next = pool && version ? nextPool(pool, version) : undefined;
    if (!pool || !next) return undefined;
    if (next.spec !== pool.spec) {
      this.#pools.assume(await client.replace(machineConfigPools, next, asSimulator));
      return undefined;
    }
    const due = this.#pacer.wait(name, clock.now());
    if (!due)
      await writeStatus(
        client,
        { resource: machineConfigPools, cache: this.#pools, ...asSimulator },
        pool,
        next.status,
      );
    return due;
  }
}
