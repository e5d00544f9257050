import { isDeepStrictEqual } from "node:util";
import { configMaps, namespaces } from "../../api/builtin.ts";
import { timestamp } from "../../api/conditions.ts";
import { typeMeta } from "../../api/object.ts";
import { type ClusterVersion, clusterVersionName, clusterVersions } from "../../api/upgrade/cluster-version.ts";
import { adminAcks, adminGates, openGates, publishedGates } from "../../clusterversion/admin-gates.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { asSimulator } from "../field-manager.ts";
import { Pacer, simulatedLabel } from "./simulation.ts";
import { nextVersionStatus } from "./version-steps.ts";

/** Simulates the cluster-version operator. */
export class VersionSimulator extends LoopController {
  readonly #versions: Informer<ClusterVersion>;
  readonly #gates: () => Record<string, string> | undefined;
  readonly #acknowledgements: () => Record<string, string> | undefined;
  #gatesOfRelease: string | undefined;
  readonly #installed: string;
  readonly #pacer: Pacer;

  constructor(cluster: Cluster, installed: string, stepInterval: number) {
    super(cluster, "simulated-cluster-version");
    this.#versions = this.loop.watchPrimary(clusterVersions);
    const dataOf = (where: typeof adminGates | typeof adminAcks): (() => Record<string, string> | undefined) => {
      const selection = { namespace: where.namespace, fieldSelector: `metadata.name=${where.name}` };
      const cache = this.loop.watch(configMaps, () => [clusterVersionName], selection);
      return () => cache.get(where)?.data;
    };
    this.#gates = dataOf(adminGates);
    this.#acknowledgements = dataOf(adminAcks);
    this.#installed = installed;
    this.#pacer = new Pacer(stepInterval);
  }

  /** Takes one step at once. */
  async step(object: ClusterVersion): Promise<void> {
    const { client } = this.cluster;
    const status = this.#next(object);
    await this.#installGates(status?.desired.version ?? this.#installed);
    await writeStatus(
      client,
      { resource: clusterVersions, cache: this.#versions, ...asSimulator, replace: true },
      object,
      status,
    );
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const object = this.#versions.get(name);
    if (!object || isDeepStrictEqual(this.#next(object), object.status)) return undefined;
    return this.#pacer.wait(name, this.cluster.clock.now()) ?? this.step(object).then(() => undefined);
  }

  #next(object: ClusterVersion): ClusterVersion["status"] {
    return nextVersionStatus(object, this.#installed, timestamp(this.cluster.clock.now()), (version) => {
      // The cache may lag behind the gates that came with the release.
      const gates = { ...gatesOf(version), ...this.#gates() };
      return openGates(version, gates, this.#acknowledgements());
    });
  }

  /** Each release brings its own gates. Those that someone else has added stay. */
  async #installGates(version: string): Promise<void> {
    if (this.#gatesOfRelease === version) return;
    const { client } = this.cluster;
    for (const [where, data] of [
      [adminGates, gatesOf(version)],
      [adminAcks, undefined],
    ] as const) {
      await client.apply(namespaces, { ...typeMeta(namespaces), metadata: { name: where.namespace } }, asSimulator);
      const metadata = { ...where, labels: simulatedLabel };
      await client.apply(configMaps, { ...typeMeta(configMaps), metadata, data }, asSimulator);
    }
    this.#gatesOfRelease = version;
  }
}

function gatesOf(version: string): Record<string, string> {
  return Object.fromEntries(publishedGates(version).map((gate) => [gate, "The next minor version removes APIs."]));
}
