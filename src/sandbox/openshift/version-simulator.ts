import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../api/conditions.ts";
import { typeMeta } from "../../api/object.ts";
import { clusterClaims } from "../../api/registration/cluster-claim.ts";
import { type ClusterVersion, clusterVersions, openShiftClaims } from "../../api/upgrade/cluster-version.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { asSimulator, Pacer, simulatedLabel } from "./simulation.ts";
import { nextVersionStatus } from "./version-steps.ts";

/** Simulates the cluster-version operator, and keeps the claims that tell a hub the cluster's id and version. */
export class VersionSimulator extends LoopController {
  readonly #versions: Informer<ClusterVersion>;
  readonly #installed: string;
  readonly #pacer: Pacer;
  readonly #claimed = new Map<string, string>();

  constructor(cluster: Cluster, installed: string, stepInterval: number) {
    super(cluster, "simulated-cluster-version");
    this.#versions = this.loop.watchPrimary(clusterVersions);
    this.#installed = installed;
    this.#pacer = new Pacer(stepInterval);
  }

  /** Takes one step at once. */
  async step(object: ClusterVersion): Promise<void> {
    const { client } = this.cluster;
    const status = this.#next(object);
    await writeStatus(
      client,
      { resource: clusterVersions, cache: this.#versions, ...asSimulator, replace: true },
      object,
      status,
    );
    await this.#claim(openShiftClaims.id, object.spec.clusterID);
    await this.#claim(openShiftClaims.version, status?.history.find(({ state }) => state === "Completed")?.version);
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const object = this.#versions.get(name);
    if (!object || isDeepStrictEqual(this.#next(object), object.status)) return undefined;
    return this.#pacer.wait(name, this.cluster.clock.now()) ?? this.step(object).then(() => undefined);
  }

  #next(object: ClusterVersion): ClusterVersion["status"] {
    return nextVersionStatus(object, this.#installed, timestamp(this.cluster.clock.now()));
  }

  async #claim(name: string, value: string | undefined): Promise<void> {
    if (!value || this.#claimed.get(name) === value) return;
    const claim = { ...typeMeta(clusterClaims), metadata: { name, labels: simulatedLabel }, spec: { value } };
    await this.cluster.client.apply(clusterClaims, claim, asSimulator);
    this.#claimed.set(name, value);
  }
}
