import { valueAt } from "../../api/field-path.ts";
import { describeRef, type KubeObject, type ResourceOf, refOf } from "../../api/object.ts";
import { clusterApiGroup, topologyManagers } from "../../api/topology/keys.ts";

/** Two topology controllers would each create a control plane, so any sign of Cluster API's own stops ours. */

export const validatingWebhooks: ResourceOf<KubeObject & { webhooks?: { name: string }[] }> = {
  group: "admissionregistration.k8s.io",
  version: "v1",
  kind: "ValidatingWebhookConfiguration",
  plural: "validatingwebhookconfigurations",
  namespaced: false,
};

/**
 * Cluster API registers its webhook for ClusterClasses whatever its feature gates. So either its topology controller is
 * on, or the webhook refuses every class and topology, and in both cases ours has nothing to do.
 */
export function admitsClasses(configuration: { webhooks?: { name: string }[] } | undefined): boolean {
  return configuration?.webhooks?.some(({ name }) => name === `validation.clusterclass.${clusterApiGroup}`) ?? false;
}

export function evidenceOfClusterApi(objects: readonly KubeObject[], clusterClass?: KubeObject): string | undefined {
  const { clusterApi } = topologyManagers;
  const written = objects.find(({ metadata }) => metadata.managedFields?.some(({ manager }) => manager === clusterApi));
  if (written) return `${clusterApi} has written to ${describeRef(refOf(written))}`;
  return valueAt(clusterClass, ["status", "observedGeneration"]) ? "it has reconciled the class" : undefined;
}
