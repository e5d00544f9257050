import { groupBy } from "../../../api/collections.ts";
import { groupKind, type KubeObject, type ObjectRef, refKey, refOf } from "../../../api/object.ts";
import { topologyLabels } from "../../../api/topology/keys.ts";
import type { Reference } from "../decision/references.ts";
import type { KindChoice, ObjectSource } from "./observe.ts";

/** What a plan reads from. */
export interface PlanSource extends ObjectSource {
  /** Every object of a kind, or failing the right to that, those of these namespaces. */
  all(type: KindChoice, namespaces: readonly string[]): Promise<KubeObject[]>;
  /** An object as it would be stored, as far as that can be known. */
  withServerDefaults(object: KubeObject): Promise<KubeObject>;
}

/** Objects from files. They take precedence over those of the same name in `fallback`, and `removed` hides objects there. */
export class ListedObjects implements PlanSource {
  readonly #objects = new Map<string, KubeObject | undefined>();
  readonly #byKind: Map<string, KubeObject[]>;
  readonly #byCluster: Map<string, KubeObject[]>;
  readonly #fallback: PlanSource | undefined;

  constructor(objects: readonly KubeObject[], fallback?: PlanSource, removed: readonly ObjectRef[] = []) {
    for (const ref of removed) this.#objects.set(refKey(ref), undefined);
    for (const object of objects) this.#objects.set(refKey(refOf(object)), object);
    const present = [...this.#objects.values()].filter((object) => object !== undefined);
    this.#byKind = groupBy(present, (object) => groupKind(refOf(object)));
    this.#byCluster = groupBy(present, (object) =>
      refKey({ ...refOf(object), name: object.metadata.labels?.[topologyLabels.clusterName] ?? "" }),
    );
    this.#fallback = fallback;
  }

  async get(ref: Reference): Promise<KubeObject | undefined> {
    return this.#objects.has(refKey(ref)) ? this.#objects.get(refKey(ref)) : this.#fallback?.get(ref);
  }

  async byCluster(type: KindChoice, namespace: string, name: string): Promise<KubeObject[]> {
    return this.#over(
      await this.#fallback?.byCluster(type, namespace, name),
      this.#byCluster.get(refKey({ ...type, namespace, name })),
    );
  }

  async all(type: KindChoice, namespaces: readonly string[]): Promise<KubeObject[]> {
    return this.#over(await this.#fallback?.all(type, namespaces), this.#byKind.get(groupKind(type)));
  }

  async withServerDefaults(object: KubeObject): Promise<KubeObject> {
    return this.#fallback?.withServerDefaults(object) ?? object;
  }

  #over(others: readonly KubeObject[] = [], own: readonly KubeObject[] = []): KubeObject[] {
    return [...others.filter((object) => !this.#objects.has(refKey(refOf(object)))), ...own];
  }
}
