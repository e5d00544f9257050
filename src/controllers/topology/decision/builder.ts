import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../../api/field-path.ts";
import { describeRef, groupKind, type KubeObject, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { Topology, WorkerList } from "../../../api/topology/cluster.ts";
import type { ClusterClass, TemplateUse } from "../../../api/topology/cluster-class.ts";
import { ownedBy, topologyAnnotations, topologyOwnedLabels } from "../../../api/topology/keys.ts";
import type { Metadata } from "../../../api/topology/settings.ts";
import type { CurrentState } from "./current.ts";
import { authoredMetadata, mergeMetadata } from "./maps.ts";
import { contentDigest, nameFrom, suffixed, suffixOf } from "./names.ts";
import { applyPatches, type PatchVariables } from "./patches.ts";
import { predict } from "./predict.ts";
import { instanceTypeOf, templateRefOf, typeOf } from "./references.ts";
import type { Wait } from "./upgrade.ts";

/** A placeholder for a clone's name, which is derived from its content and so is not yet known. */
export const unnamed = "unnamed";

export interface CloneRequest {
  readonly use: TemplateUse;
  readonly prefix: string;
  readonly live: KubeObject | undefined;
  /** What patches see, if the clone has this name. */
  valuesWith(name: string): PatchVariables;
}

/** Makes one Cluster's objects from its class's templates. */
export class ObjectBuilder {
  readonly topology: Topology;
  readonly clusterClass: ClusterClass;
  readonly current: CurrentState;
  readonly labels: Record<string, string>;
  readonly #earlier: (live: KubeObject) => KubeObject | undefined;

  constructor(
    topology: Topology,
    clusterClass: ClusterClass,
    current: CurrentState,
    earlier: (live: KubeObject) => KubeObject | undefined,
  ) {
    this.topology = topology;
    this.clusterClass = clusterClass;
    this.current = current;
    this.labels = topologyOwnedLabels(topology.name);
    this.#earlier = earlier;
  }

  /** For an object that is edited in place. The name follows from its role, so no edit can lead to a second one. */
  nameFor(role: string, prefix: string, template?: string, data: PatchVariables = {}): string {
    const { namespace, name } = this.topology;
    const suffix = suffixOf([namespace, name, role, prefix]);
    return template ? nameFrom(template, { cluster: { name }, ...data }, suffix) : suffixed(prefix, suffix);
  }

  /** The object that a template describes. */
  instance(use: TemplateUse, name: string, values: PatchVariables, metadata: Metadata = {}): KubeObject {
    const body = valueAt(this.#patched(use, values), ["spec", "template"]) as Partial<KubeObject>;
    return {
      apiVersion: use.apiVersion,
      kind: instanceTypeOf(use).kind,
      metadata: {
        name,
        namespace: this.topology.namespace,
        ...mergeMetadata(body.metadata, metadata, this.#marks(use)),
      },
      spec: body.spec ?? {},
    };
  }

  /** Templates are immutable, so a clone keeps its name only while it keeps its content. */
  nameClone({ use, prefix, live, valuesWith }: CloneRequest): { name: string; digest: string | undefined } {
    const { spec } = this.#patched(use, valuesWith(unnamed));
    const digest = contentDigest([groupKind(typeOf(use)), spec]);
    const { namespace, name: clusterName } = this.topology;
    // The live clone may already have the name that this content gives, so a second name is kept ready.
    const [first, second] = [[], ["again"]].map((salt) =>
      suffixed(prefix, suffixOf([namespace, clusterName, prefix, digest, ...salt])),
    ) as [string, string];
    const renamed = { name: first === live?.metadata.name ? second : first, digest };
    if (!live || live.metadata.deletionTimestamp || groupKind(refOf(live)) !== groupKind(typeOf(use))) return renamed;

    const { name, annotations } = live.metadata;
    const recorded = annotations?.[topologyAnnotations.contentDigest];
    if (recorded === digest) return { name, digest };
    const wanted = this.#patched(use, valuesWith(name));
    // A provider's new default or API version changes the template and its clone alike, which is no edit.
    if (recorded) return contentDigest(wanted.spec) === contentDigest(live.spec) ? { name, digest } : renamed;
    const after = predict(live, wanted, this.#earlier(live));
    return isDeepStrictEqual(after.spec, live.spec) ? { name, digest: undefined } : renamed;
  }

  clone(
    use: TemplateUse,
    { name, digest }: ReturnType<ObjectBuilder["nameClone"]>,
    values: PatchVariables,
    labels = {},
  ): KubeObject {
    const template = this.#patched(use, values);
    const annotations = digest ? { [topologyAnnotations.contentDigest]: digest } : undefined;
    const { namespace, cluster } = this.topology;
    const metadata = mergeMetadata(authoredMetadata(template), this.#marks(use), { labels, annotations });
    const { apiVersion, kind } = use;
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, ...metadata, ownerReferences: ownedBy(cluster) },
      spec: template.spec,
    };
  }

  #marks(use: TemplateUse): Metadata {
    const { clonedFromName, clonedFromKind } = topologyAnnotations;
    return {
      labels: this.labels,
      annotations: { [clonedFromName]: use.name, [clonedFromKind]: groupKind(typeOf(use)) },
    };
  }

  #patched(use: TemplateUse, values: PatchVariables): KubeObject {
    const ref = templateRefOf(use);
    const template = this.current.find(ref);
    // A template may have no spec of its own, and get all of it from a patch.
    const result = template && applyPatches(template, use, this.clusterClass.patches, values);
    if (!result || typeof (valueAt(result, ["spec", "template"]) ?? 0) !== "object") {
      const fault = template ? "has no spec.template" : "does not exist";
      throw new Problem("InvalidClusterClass", `the class's ${use.field} names ${describeRef(ref)}, which ${fault}`);
    }
    return result;
  }
}

/** A control plane, a MachineDeployment or a MachinePool, with the objects that belong to it. */
export interface MachineGroup {
  readonly role: "controlPlane" | WorkerList;
  /** What to call it in a message. */
  readonly name: string;
  readonly holder: KubeObject;
  /** What the holder makes its machines from. */
  readonly sources: readonly KubeObject[];
  readonly healthChecks: readonly KubeObject[];
  /** The holder as it exists. */
  readonly live: KubeObject | undefined;
  /** While it waits, the holder and its sources are what it will get afterwards. */
  readonly wait: Wait | undefined;
}
