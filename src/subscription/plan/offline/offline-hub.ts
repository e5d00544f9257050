import { configMaps, customResourceDefinitions, namespaces, secrets } from "../../../api/builtin.ts";
import { clusterInfos, deliveryClaim, deliveryProtocol } from "../../../api/delivery.ts";
import { valueAt } from "../../../api/field-path.ts";
import { installedKinds } from "../../../api/kinds.ts";
import {
  apiVersionOf,
  groupKind,
  isOfKind,
  type KubeObject,
  refOf,
  splitApiVersion,
  typeMeta,
} from "../../../api/object.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../../api/placement/cluster-set.ts";
import { clusterGroup } from "../../../api/placement/fragments.ts";
import { clusterConditions, type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import { isCrd } from "../../../apply/rules/kinds.ts";
import { scopeByCrd, usualScope } from "../../../apply/rules/scopes.ts";
import { KubeClient } from "../../../kube/client.ts";
import { Cluster } from "../../../kube/cluster.ts";
import { ApiError } from "../../../kube/errors.ts";
import { createLogger } from "../../../kube/log.ts";
import { apiVersionsOf, type Capabilities, type ServedKind } from "../../render/helm/capabilities.ts";
import type { OtherControllers } from "../proposed-hub.ts";
import { schemaFault } from "./hub-files.ts";
import { MemoryApi, noAccess } from "./memory-api.ts";
import type { ClusterFacts, FleetSnapshot, Kinds } from "./snapshot.ts";

/** How a hook looks when it has run, so that its release counts as installed. */
const finished: Record<string, unknown> = {
  "Job.batch": { succeeded: 1, conditions: [{ type: "Complete", status: "True" }] },
  Pod: { phase: "Succeeded" },
};

/** A hub that exists only in memory. Its clusters are those of a snapshot, and those that Git declares. */
export class OfflineHub {
  readonly api = new MemoryApi((object, isStored) => this.#complete(object, isStored));
  readonly cluster: Cluster;
  readonly #snapshot: FleetSnapshot | undefined;
  readonly #controllers: OtherControllers;
  readonly #publicKey: string;
  readonly #facts: Map<string, ClusterFacts>;

  /** Bundles are encrypted for `publicKey` as ever, although no one will read them with it. */
  constructor(snapshot: FleetSnapshot | undefined, controllers: OtherControllers, publicKey: string) {
    this.cluster = new Cluster(
      noAccess,
      createLogger("silent"),
      undefined,
      undefined,
      undefined,
      new KubeClient(this.api),
    );
    this.#snapshot = snapshot;
    this.#controllers = controllers;
    this.#publicKey = publicKey;
    this.#facts = new Map(snapshot?.clusters.map((facts) => [facts.name, facts]));
    const always = [...installedKinds, namespaces, secrets, configMaps, customResourceDefinitions];
    for (const each of [...always, ...this.#ownKinds]) this.api.serve(apiVersionOf(each), each.kind, each.namespaced);

    for (const name of this.#facts.keys()) this.api.put({ ...typeMeta(managedClusters), metadata: { name } });
    for (const { name, selector: clusterSelector, isEdited } of snapshot?.clusterSets ?? []) {
      const annotations = isEdited ? { [`${clusterGroup}/autoupdate`]: "false" } : undefined;
      this.api.put({ ...typeMeta(managedClusterSets), metadata: { name, annotations }, spec: { clusterSelector } });
    }
    for (const { clusterSet, ...metadata } of snapshot?.bindings ?? [])
      this.api.put({ ...typeMeta(managedClusterSetBindings), metadata, spec: { clusterSet } });
  }

  get capabilities(): Capabilities {
    return { kubeVersion: this.#snapshot?.hub?.kubeVersion, apiVersions: apiVersionsOf(this.#ownKinds) };
  }

  /** Serves the kinds of CRDs that have been applied. Where the snapshot does not say, any other kind is served too. */
  learnKinds(objects: readonly KubeObject[], areApplied: boolean): void {
    const crds = objects.filter((object) => isCrd(refOf(object)));
    const guesses = this.#ownKinds.length === 0;
    for (const crd of areApplied || guesses ? crds : []) {
      const [group, kind] = [valueAt(crd, ["spec", "group"]), valueAt(crd, ["spec", "names", "kind"])].map(String);
      const versions = valueAt(crd, ["spec", "versions"]);
      for (const version of Array.isArray(versions) ? versions : [])
        this.api.serve(`${group}/${version?.name}`, `${kind}`, valueAt(crd, ["spec", "scope"]) !== "Cluster");
    }
    for (const object of guesses ? objects : []) {
      const ref = refOf(object);
      if (!this.api.find(object.apiVersion, object.kind))
        this.api.serve(object.apiVersion, object.kind, scopeByCrd(crds, ref) ?? usualScope(ref));
    }
    this.cluster.discovery.forgetAll();
  }

  /** A cluster as Git declares it, with what the snapshot knows of it beside that. It has joined, and is available. */
  completeCluster(declared: ManagedCluster): ManagedCluster {
    const { name } = declared.metadata;
    const { labels, claims, taints = [], allocatable, kubeVersion = "", kinds } = this.#facts.get(name) ?? {};
    const spec = {
      protocol: deliveryProtocol,
      publicKey: this.#publicKey,
      kubeVersion,
      kinds: this.#kindsNamed(kinds),
    };
    this.api.put({ ...typeMeta(clusterInfos), metadata: { namespace: name, name }, spec });

    const conditions = [clusterConditions.accepted, clusterConditions.joined, clusterConditions.available].map(
      (type) => ({ type, status: "True" as const, reason: "Assumed", message: "", lastTransitionTime: "" }),
    );
    const allClaims = Object.entries({ ...claims, [deliveryClaim]: String(deliveryProtocol) });
    const allTaints = [...taints, ...(declared.spec?.taints ?? [])];
    const distinct = [...new Map(allTaints.map((taint) => [`${taint.key} ${taint.effect}`, taint])).values()];
    return this.#controllers.withDefaults({
      ...declared,
      metadata: { ...declared.metadata, labels: { ...labels, ...declared.metadata.labels } },
      spec: { hubAcceptsClient: true, ...declared.spec, taints: distinct.length > 0 ? distinct : undefined },
      status: { conditions, allocatable, clusterClaims: allClaims.map(([name, value]) => ({ name, value })) },
    });
  }

  #complete(object: KubeObject, isStored: boolean): KubeObject {
    const ref = refOf(object);
    // The plan goes on to read these, and may rely on their schemas as the controller does.
    const fault = schemaFault(object);
    if (fault) throw new ApiError(400, { message: fault });
    if (isOfKind(ref, managedClusters)) {
      if (isStored) this.#yieldToGit(object);
      return this.completeCluster(object);
    }
    const status = isStored ? finished[groupKind(ref)] : undefined;
    return status ? { ...object, status } : object;
  }

  /** The snapshot also has the labels and taints that came from Git, which must go when Git drops them. */
  #yieldToGit({ metadata: { name, labels = {} }, spec }: ManagedCluster): void {
    const facts = this.#facts.get(name);
    if (!facts) return;
    this.#facts.set(name, {
      ...facts,
      labels: Object.fromEntries(Object.entries(facts.labels ?? {}).filter(([key]) => !Object.hasOwn(labels, key))),
      taints: facts.taints?.filter(({ key }) => !spec?.taints?.some((each) => each.key === key)),
    });
  }

  #kindsNamed(name: string | undefined): Kinds | undefined {
    return name ? this.#snapshot?.kinds?.[name] : undefined;
  }

  get #ownKinds(): ServedKind[] {
    return Object.entries(this.#kindsNamed(this.#snapshot?.hub?.kinds) ?? {}).flatMap(
      ([apiVersion, { namespaced = [], cluster = [] }]) => [
        ...namespaced.map((kind) => ({ ...splitApiVersion(apiVersion), kind, namespaced: true })),
        ...cluster.map((kind) => ({ ...splitApiVersion(apiVersion), kind, namespaced: false })),
      ],
    );
  }
}
