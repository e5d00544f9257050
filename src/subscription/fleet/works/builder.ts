import { cached, RecentlyUsed } from "../../../api/collections.ts";
import type { DeliveryStatus } from "../../../api/delivery.ts";
import { digestOf, toJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, groupKind, refOf } from "../../../api/object.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { releasesIn } from "../../../apply/hooks/release.ts";
import { isConfidential } from "../../../apply/rules/confidential.ts";
import type { WorkManifestCache, WorkPolicy } from "../../../apply/works/desired-objects.ts";
import { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import { planForWorks, sentReleases } from "../../../apply/works/releases.ts";
import type { RemoteKind, RemoteKinds } from "../../../apply/works/remote-kind.ts";
import { learnKinds } from "../../../apply/works/remote-kind.ts";
import type { Work } from "../../../apply/works/work.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { placeObject } from "../../local/policy.ts";
import type { Rights } from "../../ownership/trust.ts";
import { refuseKind } from "../../render/allowed-kinds.ts";
import type { Rendering } from "../../render/rendering.ts";
import type { ServedKinds } from "../agent/cluster-infos.ts";
import type { Target } from "../targets/targets.ts";
import { findLimits, type WorksLimit } from "./limits.ts";

/** What the hub has been told of one cluster's kinds. */
export interface ClusterKinds {
  /** From its ClusterInfo, if it has one. */
  readonly served: ServedKinds | undefined;
  readonly works: readonly Work[];
  /** The status of the Delivery from which the cluster is moving to works. */
  readonly former?: DeliveryStatus;
}

export interface BuiltWorks {
  readonly desired: DesiredObjects;
  /** What the objects ask for and works cannot do, by the kind of agent. */
  readonly limits: readonly WorksLimit[];
}

/** The works of one rendering, for the clusters that agree on the scope of its kinds. */
interface ScopeVariant {
  readonly policy: WorkPolicy;
  readonly cache: WorkManifestCache;
  /** Then by how far a cluster is with its releases. */
  readonly built: WeakMap<readonly Manifest[], RecentlyUsed<string, BuiltWorks>>;
}

interface PreparedRendering {
  readonly kinds: RemoteKinds;
  /** `apiVersion/Kind`, by `groupKind`. */
  readonly types: ReadonlyMap<string, string>;
  readonly cache: WorkManifestCache;
  readonly variants: RecentlyUsed<string, ScopeVariant>;
}

/** Scopes come from agents, which must not be able to fill the hub's memory. */
const variantsKept = 32;

const storedInTheClear =
  "it holds secret values, which a ManifestWork would store unencrypted on the hub; use fleetsync's agent, or set " +
  `${annotations.secretsInWorks}: "true" on the Subscription`;

/** Turns one Subscription's objects into the content of works: once for each distinct list of them. */
export class WorksBuilder {
  readonly #hub: Cluster;
  readonly #subscription: Subscription;
  readonly #rights: Rights;
  readonly #prepared = new WeakMap<Rendering, PreparedRendering>();
  /** Unchanged files give the same manifests in every revision, and are converted once while their kinds stay the same. */
  readonly #cache: WorkManifestCache = new WeakMap();
  #kinds: RemoteKinds = new Map();

  constructor(hub: Cluster, subscription: Subscription, rights: Rights) {
    this.#hub = hub;
    this.#subscription = subscription;
    this.#rights = rights;
  }

  get hasGuessed(): boolean {
    return guessedIn(this.#kinds).length > 0;
  }

  async build({ rendering, manifests }: Target, cluster: ClusterKinds): Promise<BuiltWorks> {
    const prepared = this.#prepared.get(rendering) ?? (await this.#prepare(rendering));
    const corrected = correctedKinds(prepared, cluster);
    const { policy, cache, built } = cached(prepared.variants, toJson(corrected), () => ({
      policy: this.#policy(new Map([...prepared.kinds, ...corrected])),
      cache: corrected.length === 0 ? prepared.cache : new WeakMap(),
      built: new WeakMap(),
    }));
    const sent = sentReleases(releasesIn(manifests).releases, cluster.works, cluster.former);
    const byProgress = cached(built, manifests, () => new RecentlyUsed<string, BuiltWorks>(variantsKept, () => 1));
    return cached(byProgress, toJson(sent), () => {
      const { manifests: planned, turns } = planForWorks(manifests, sent);
      const desired = new DesiredObjects(planned, policy, cache, { records: sent.records, turns });
      const input = { subscription: this.#subscription, rendering, desired, guessedKinds: guessedIn(prepared.kinds) };
      return { desired, limits: findLimits(input) };
    });
  }

  async #prepare(rendering: Rendering): Promise<PreparedRendering> {
    const objects = rendering.manifests.map(({ object }) => object);
    // A confined tenant's CRD is refused, and must not get to say that a cluster-scoped kind has namespaces.
    const kinds = await learnKinds(this.#hub, objects, !this.#rights.isConfined);
    const isAsBefore = [...kinds].every(([name, kind]) => digestOf(this.#kinds.get(name) ?? kind) === digestOf(kind));
    if (isAsBefore) this.#kinds = new Map([...this.#kinds, ...kinds]);
    const prepared = {
      kinds,
      types: new Map(objects.map((object) => [groupKind(refOf(object)), `${object.apiVersion}/${object.kind}`])),
      cache: isAsBefore ? this.#cache : new WeakMap(),
      variants: new RecentlyUsed<string, ScopeVariant>(variantsKept, () => 1),
    };
    this.#prepared.set(rendering, prepared);
    return prepared;
  }

  #policy(kinds: RemoteKinds): WorkPolicy {
    const { metadata, spec } = this.#subscription;
    const rights = this.#rights;
    const allowsSecrets = metadata.annotations?.[annotations.secretsInWorks]?.trim().toLowerCase() === "true";
    return {
      owner: fullName(metadata),
      executor: rights.account ? { namespace: metadata.namespace ?? "", name: rights.account } : undefined,
      kinds,
      guardedKinds: rights.spec.guardedKinds,
      place(object, namespaced) {
        if (isConfidential(object) && !allowsSecrets) return { refusal: storedInTheClear };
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

function guessedIn(kinds: RemoteKinds): string[] {
  return [...kinds].flatMap(([name, { namespaced }]) => (namespaced === undefined ? [name] : []));
}

/** The kinds whose scope on a cluster is not what the hub has, or is known only there. */
function correctedKinds({ kinds, types }: PreparedRendering, { served, works }: ClusterKinds): [string, RemoteKind][] {
  return [...kinds].flatMap(([name, kind]): [string, RemoteKind][] => {
    const isReported = (work: Work): boolean => work.clusterScopedKinds?.includes(name) ?? false;
    const namespaced =
      served?.scopes.get(types.get(name) ?? "") ?? kind.namespaced ?? (works.some(isReported) ? false : undefined);
    return namespaced === kind.namespaced ? [] : [[name, { ...kind, namespaced }]];
  });
}
