import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../../api/field-path.ts";
import { describeRef, groupKind, type KubeObject, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { Topology } from "../../../api/topology/cluster.ts";
import type { ClusterClass, TemplateUse } from "../../../api/topology/cluster-class.ts";
import { memberLabels, ownedBy, topologyAnnotations } from "../../../api/topology/keys.ts";
import type { Metadata } from "../../../api/topology/settings.ts";
import type { Current } from "./current.ts";
import { contentDigest, nameFrom, suffixed, suffixOf } from "./names.ts";
import { applyPatches, type Values } from "./patches.ts";
import { predict } from "./predict.ts";
import { authoredMetadata, layered } from "./records.ts";
import { instanceTypeOf, templateRefOf, typeOf } from "./references.ts";

/** Stands for a clone's name until its content, from which the name comes, is known. */
export const unnamed = "unnamed";

export interface CloneRequest {
  readonly use: TemplateUse;
  readonly prefix: string;
  readonly live: KubeObject | undefined;
  /** What patches see, if the clone has this name. */
  valuesWith(name: string): Values;
}

/** Makes one Cluster's objects from its class's templates. */
export class Stamp {
  readonly topology: Topology;
  readonly clusterClass: ClusterClass;
  readonly current: Current;
  readonly labels: Record<string, string>;
  readonly #earlier: (live: KubeObject) => KubeObject | undefined;

  constructor(
    topology: Topology,
    clusterClass: ClusterClass,
    current: Current,
    earlier: (live: KubeObject) => KubeObject | undefined,
  ) {
    this.topology = topology;
    this.clusterClass = clusterClass;
    this.current = current;
    this.labels = memberLabels(topology.name);
    this.#earlier = earlier;
  }

  /** For an object that is edited in place. The name follows from its role, so no edit can lead to a second one. */
  nameFor(role: string, prefix: string, template?: string, data: Values = {}): string {
    const { namespace, name } = this.topology;
    const suffix = suffixOf([namespace, name, role, prefix]);
    return template ? nameFrom(template, { cluster: { name }, ...data }, suffix) : suffixed(prefix, suffix);
  }

  /** The object that a template describes. */
  instance(use: TemplateUse, name: string, values: Values, metadata: Metadata = {}): KubeObject {
    const body = valueAt(this.#patched(use, values), ["spec", "template"]) as Partial<KubeObject>;
    return {
      apiVersion: use.apiVersion,
      kind: instanceTypeOf(use).kind,
      metadata: { name, namespace: this.topology.namespace, ...layered(body.metadata, metadata, this.#marks(use)) },
      spec: body.spec ?? {},
    };
  }

  /** Templates are immutable, so a clone keeps its name only while it keeps its content. */
  nameClone({ use, prefix, live, valuesWith }: CloneRequest): { name: string; digest: string | undefined } {
    const { spec } = this.#patched(use, valuesWith(unnamed));
    const digest = contentDigest([groupKind(typeOf(use)), spec]);
    const { namespace, name: clusterName } = this.topology;
    // A clone that has kept its name through a new digest may bear the very name that this content gives.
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

  clone(use: TemplateUse, { name, digest }: ReturnType<Stamp["nameClone"]>, values: Values, labels = {}): KubeObject {
    const template = this.#patched(use, values);
    const annotations = digest ? { [topologyAnnotations.contentDigest]: digest } : undefined;
    const { namespace, cluster } = this.topology;
    const metadata = layered(authoredMetadata(template), this.#marks(use), { labels, annotations });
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

  #patched(use: TemplateUse, values: Values): KubeObject {
    const ref = templateRefOf(use);
    const template = this.current.find(ref);
    if (!template || typeof (valueAt(template, ["spec", "template"]) ?? 0) !== "object") {
      const fault = template ? "has no spec.template" : "does not exist";
      throw new Problem("InvalidClusterClass", `the class's ${use.field} names ${describeRef(ref)}, which ${fault}`);
    }
    return applyPatches(template, use, this.clusterClass.patches, values);
  }
}
