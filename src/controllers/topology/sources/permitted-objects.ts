import { allowsNamespace, annotations } from "../../../api/keys.ts";
import { fullName, groupKind, type KubeObject, refKey } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { Topology } from "../../../api/topology/cluster.ts";
import { clusterApiGroup, clusterClasses } from "../../../api/topology/keys.ts";
import { shimRefOf } from "../decision/current.ts";
import type { KindChoice, ObjectSource } from "./observe.ts";

/** The controller reads and writes with its own rights, which a Cluster's author must not be able to borrow. */

/** The API group of a CRD that says it follows one of Cluster API's contracts. */
export function providerGroupOf(crd: KubeObject | undefined): string | undefined {
  const isProvider = Object.keys(crd?.metadata.labels ?? {}).some((key) => key.startsWith(`${clusterApiGroup}/v1`));
  return isProvider ? crd?.metadata.name.replace(/^[^.]*\./, "") : undefined;
}

/** `source`, as far as one Cluster may use it. Whatever is made from a template is of its group, and so is covered. */
export function permittedObjects(source: ObjectSource, topology: Topology, crds: () => KubeObject[]): ObjectSource {
  const checkKind = (type: KindChoice): void => {
    const { group } = type;
    if (`.${group}`.endsWith(`.${clusterApiGroup}`) || crds().some((crd) => providerGroupOf(crd) === group)) return;
    throw new Problem(
      "NotAProvider",
      `${groupKind(type)} is no provider's kind: its group is outside ${clusterApiGroup}, and no CRD of it has a label such as ${clusterApiGroup}/v1beta1`,
    );
  };
  return {
    async get(ref) {
      if (refKey(ref) !== refKey(shimRefOf(topology))) checkKind(ref);
      const object = await source.get(ref);
      if (groupKind(ref) !== groupKind(clusterClasses) || ref.namespace === topology.namespace) return object;
      if (allowsNamespace(object, topology.namespace)) return object;
      // One message for both, so that it tells nothing about another namespace.
      throw new Problem(
        "ClassNotFound",
        `the ClusterClass ${fullName(ref)} does not exist, or does not list "${topology.namespace}" in its annotation ${annotations.allowedNamespaces}`,
      );
    },
    async byCluster(type, namespace, clusterName) {
      checkKind(type);
      return source.byCluster(type, namespace, clusterName);
    },
  };
}
