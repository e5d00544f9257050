import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { clusterDeployments } from "../../api/provisioning/hive.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { importAnnotations } from "../../api/provisioning/import.ts";
import { claimsOf } from "../../api/registration/managed-cluster.ts";
import { openShiftClaims } from "../../api/upgrade/cluster-version.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { type ClusterObjects, hasOwnNamespace } from "./cluster-objects.ts";
import { type AuthorizedSecrets, detaches, readsProvider } from "./rbac.ts";
import { refuseHostedDestroy } from "./steps/destroy.ts";
import { installConfigName } from "./steps/hook-variables.ts";
import { readProviderSecret } from "./steps/providers.ts";

/** Checks what a run's steps would touch outside the curator's namespace. Throws a Problem if they may not. */
export async function authorizeSteps(
  client: KubeClient,
  curator: ClusterCurator,
  run: Pick<Run, "steps" | "clusterType">,
  found: ClusterObjects,
): Promise<AuthorizedSecrets> {
  const actions = run.steps.map(({ action }) => action);
  const refusal =
    (actions.includes("destroy-cluster") && found.hosted && !found.deployment && refuseHostedDestroy(found.hosted)) ||
    (actions.some((action) => detaches(action, run)) && (await refuseDetachment(client, curator, found)));
  if (refusal) throw new Problem("Refused", refusal);
  const provider = actions.some(readsProvider) ? (await readProviderSecret(client, curator)).metadata : undefined;
  return { installConfig: installConfigName(curator.metadata.name, found.deployment), provider };
}

/** ManagedClusters are cluster-scoped and HostedClusters are namespaced, so one of the same name may be another cluster's. */
async function refuseDetachment(
  client: KubeClient,
  { metadata }: ClusterCurator,
  found: ClusterObjects,
): Promise<string | undefined> {
  const { name, namespace } = metadata;
  const { hosted, managed } = found;
  if (!managed || hasOwnNamespace(metadata)) return undefined;
  const { [importAnnotations.from]: from, [importAnnotations.imported]: source } = managed.metadata.annotations ?? {};
  if (from === undefined ? hosted && source === hosted.metadata.uid : from.trim() === namespace) return undefined;
  const refuse = (why: string): string =>
    `the ManagedCluster ${name} ${why}, so nothing was deleted; if it is this cluster's, annotate it with ${importAnnotations.from}=${namespace}`;
  if (from !== undefined || source !== undefined) return refuse("was not imported from this HostedCluster");

  const sameName = await client.list(hostedClusters, { fieldSelector: `metadata.name=${name}` }).catch(ignoreNotFound);
  const other =
    sameName?.find((each) => each.metadata.namespace !== namespace) ??
    (await client.get(clusterDeployments, { namespace: name, name }));
  if (other) return refuse(`may belong to the ${other.kind} ${fullName(other.metadata)}`);
  const [ours, theirs] = [hosted?.spec?.clusterID, claimsOf(managed)[openShiftClaims.id]];
  return ours && theirs && ours !== theirs ? refuse("has another cluster ID") : undefined;
}
