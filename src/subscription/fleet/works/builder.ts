import { cached } from "../../../api/collections.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, groupKind, refOf } from "../../../api/object.ts";
import type { Subscription } from "../../../api/subscription.ts";
import type { WorkManifestCache, WorkPolicy } from "../../../apply/works/desired-objects.ts";
import { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import type { RemoteKinds } from "../../../apply/works/remote-kind.ts";
import { learnKinds } from "../../../apply/works/remote-kind.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { placeObject } from "../../local/policy.ts";
import type { Rights } from "../../ownership/trust.ts";
import { refuseKind } from "../../render/allowed-kinds.ts";
import type { Rendering } from "../../render/rendering.ts";
import type { Target } from "../targets/targets.ts";

/** Turns one Subscription's objects into the content of works: once for each distinct list of them. */
export class WorksBuilder {
  readonly #hub: Cluster;
  readonly #subscription: Subscription;
  readonly #rights: Rights;
  readonly #prepared = new WeakMap<Rendering, { policy: WorkPolicy; cache: WorkManifestCache }>();
  readonly #desired = new WeakMap<readonly Manifest[], DesiredObjects>();
  /** Unchanged files give the same manifests in every revision, and are converted once while their kinds stay the same. */
  readonly #cache: WorkManifestCache = new WeakMap();
  #kinds: RemoteKinds = new Map();

  constructor(hub: Cluster, subscription: Subscription, rights: Rights) {
    this.#hub = hub;
    this.#subscription = subscription;
    this.#rights = rights;
  }

  get hasGuessed(): boolean {
    return [...this.#kinds.values()].some(({ namespaced }) => namespaced === undefined);
  }

  async build({ rendering, manifests }: Target): Promise<DesiredObjects> {
    const { policy, cache } = this.#prepared.get(rendering) ?? (await this.#prepare(rendering));
    return cached(this.#desired, manifests, () => new DesiredObjects(manifests, policy, cache));
  }

  async #prepare(rendering: Rendering): Promise<{ policy: WorkPolicy; cache: WorkManifestCache }> {
    const objects = rendering.manifests.map(({ object }) => object);
    // A confined tenant's CRD is refused, and must not get to say that a cluster-scoped kind has namespaces.
    const kinds = await learnKinds(this.#hub, objects, !this.#rights.isConfined);
    const isAsBefore = [...kinds].every(([name, kind]) => digestOf(this.#kinds.get(name) ?? kind) === digestOf(kind));
    if (isAsBefore) this.#kinds = new Map([...this.#kinds, ...kinds]);
    const prepared = { policy: this.#policy(kinds), cache: isAsBefore ? this.#cache : new WeakMap() };
    this.#prepared.set(rendering, prepared);
    return prepared;
  }

  #policy(kinds: RemoteKinds): WorkPolicy {
    const { metadata, spec } = this.#subscription;
    const rights = this.#rights;
    return {
      owner: fullName(metadata),
      executor: rights.account ? { namespace: metadata.namespace ?? "", name: rights.account } : undefined,
      kinds,
      place(object, namespaced) {
        const ref = refOf(object);
        if (namespaced !== undefined || !rights.isConfined || refuseKind(spec, object))
          return placeObject({ rights, kindRules: spec }, object, { ...ref, namespaced: namespaced ?? true });
        const remedy = `install the CRD on the hub, or name an account in ${annotations.serviceAccount}`;
        const fact = `the hub does not serve ${groupKind(ref)}, so it cannot tell that the object would stay in its namespace`;
        return { refusal: `${fact}; ${remedy}` };
      },
    };
  }
}
