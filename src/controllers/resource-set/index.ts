import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/builtin.ts";
import { crdName } from "../../api/kind.ts";
import type { Resource } from "../../api/object.ts";
import { resourceSetBindings, resourceSets } from "../../api/resource-set/kinds.ts";
import { clusterApiClusters } from "../../api/topology/keys.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { ResourceSetController } from "./sets.ts";

const clusters: Resource = { ...clusterApiClusters, version: "v1beta2", plural: "clusters", namespaced: true };
const needed = [clusters, resourceSets, resourceSetBindings].map(crdName);
const newestFirst = ["v1beta2", "v1beta1"];

/** Runs the controller while Cluster API's CRDs exist, on the newest versions that they serve. */
export class ResourceSets extends LoopController {
  readonly #crds: Informer<CustomResourceDefinition>;
  #running: { versions: string; controller: ResourceSetController } | undefined;

  constructor(hub: Cluster) {
    super(hub, "resource-set-kinds");
    this.loop.addAtStart("kinds");
    const keysOf = (_before: unknown, _after: unknown, name: string): string[] =>
      needed.includes(name) ? ["kinds"] : [];
    this.#crds = this.loop.watch(customResourceDefinitions, keysOf, { metadataOnly: true });
  }

  override async stop(): Promise<void> {
    await super.stop();
    await this.#running?.controller.stop();
  }

  protected async reconcile(): Promise<undefined> {
    const served = needed.every((name) => this.#crds.get(name))
      ? await Promise.all(needed.map((name) => this.#versionOf(name)))
      : [];
    if (served.join() === this.#running?.versions) return;
    await this.#running?.controller.stop();
    this.#running = undefined;
    const [clusterVersion, setVersion, bindingVersion] = served;
    if (!clusterVersion || !setVersion || !bindingVersion) return;

    const controller = new ResourceSetController(this.cluster, {
      clusters: { ...clusters, version: clusterVersion },
      sets: { ...resourceSets, version: setVersion },
      bindings: { ...resourceSetBindings, version: bindingVersion },
    });
    this.#running = { versions: served.join(), controller };
    // Not awaited: it waits for as long as a kind cannot be listed, and the CRDs may change meanwhile.
    void controller.start();
  }

  async #versionOf(name: string): Promise<string | undefined> {
    const crd = await this.cluster.client.get(customResourceDefinitions, { name });
    const versions = (crd?.spec.versions ?? []) as { name: string; served: boolean }[];
    return newestFirst.find((version) => versions.some((each) => each.name === version && each.served));
  }
}
