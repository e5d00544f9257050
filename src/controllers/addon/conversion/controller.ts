import { type CustomResourceDefinition, customResourceDefinitions } from "../../../api/builtin.ts";
import { crdName, isOurCrd } from "../../../api/kind.ts";
import { fullName, type KubeObject, type ResourceOf } from "../../../api/object.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { LoopController } from "../../../kube/control-loop.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import type { Conversion } from "./convert.ts";
import { conversionManager } from "./field-owners.ts";

/**
 * Stands in for a conversion webhook: our CRDs store the fields of both versions side by side, and this fills in the
 * ones that the writer's version lacks. Anyone else's CRD would prune them, so there it does nothing.
 */
export class ConversionController<T extends KubeObject> extends LoopController {
  readonly #resource: ResourceOf<T>;
  readonly #convert: (object: T) => Conversion;
  readonly #objects: Informer<T>;
  readonly #crds: Informer<CustomResourceDefinition>;

  constructor(cluster: Cluster, resource: ResourceOf<T>, convert: (object: T) => Conversion) {
    super(cluster, `${resource.plural}-versions`);
    this.#resource = resource;
    this.#convert = convert;
    this.#objects = this.loop.watchPrimary(resource);
    this.#crds = this.loop.watch(
      customResourceDefinitions,
      () => this.#objects.items().map(({ metadata }) => fullName(metadata)),
      { fieldSelector: `metadata.name=${crdName(resource)}` },
    );
  }

  protected async reconcile(key: string): Promise<undefined> {
    const cached = this.#objects.get(key);
    const needed = cached && this.#convert(cached);
    if (!cached || !(needed?.main || needed?.status) || !this.#crds.items().some(isOurCrd)) return;

    // The cache shows that the two versions' fields differ. Choosing between them needs managedFields, which the cache
    // drops.
    const { client } = this.cluster;
    let object = await client.get(this.#resource, cached.metadata);
    for (const subresource of ["status", undefined]) {
      if (!object) return;
      const { main, status } = this.#convert(object);
      const changes: Conversion["main"] & { status?: object } = (subresource ? status && { status } : main) ?? {};
      if (Object.keys(changes).length === 0) continue;
      const patch = { ...changes, metadata: { ...changes.metadata, resourceVersion: object.metadata.resourceVersion } };
      const options = { subresource, manager: conversionManager };
      object = await client.patch(this.#resource, cached.metadata, patch, options).catch(ignoreNotFound);
    }
  }
}
