import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { clusterDeployments } from "../../api/provisioning/hive.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { importAnnotations } from "../../api/provisioning/import.ts";
import { openShiftClaims } from "../../api/upgrade/cluster-version.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { type Clearance, detaches, readsProvider } from "./access.ts";
import { refuseHostedDestroy } from "./steps/destroy.ts";
import { installConfigName } from "./steps/hook-variables.ts";
import { readProviderSecret } from "./steps/providers.ts";
import { claimOf, hasOwnNamespace, type Survey } from "./survey.ts";

/** Checks what a run's steps would touch outside the curator's namespace. Throws a Problem if they may not. */
export async function clear(
  client: KubeClient,
  curator: ClusterCurator,
  run: Pick<Run, "steps" | "clusterType">,
  found: Survey,
): Promise<Clearance> {
  const actions = run.steps.map(({ action }) => action);
  const refusal =
    (actions.includes("destroy-cluster") && found.hosted && !found.deployment && refuseHostedDestroy(found.hosted)) ||
    (actions.some((action) => detaches(action, run)) && (await refuseDetachment(client, curator, found)));
  if (refusal) throw new Problem("Refused", refusal);
  const provider = actions.some(readsProvider) ? (await readProviderSecret(client, curator)).metadata : undefined;
  return { installConfig: installConfigName(curator.metadata.name, found.deployment), provider };
}

/** ManagedClusters share one set of names, and hosted clusters do not. */
async function refuseDetachment(
  client: KubeClient,
  { metadata }: ClusterCurator,
  found: Survey,
): Promise<string | undefined> {
  const { name, namespace } = metadata;
  const { hosted, managed } = found;
  if (!managed || hasOwnNamespace(metadata)) return undefined;
  const { [importAnnotations.from]: from, [importAnnotations.imported]: source } = managed.metadata.annotations ?? {};
  if (from === undefined ? hosted && source === hosted.metadata.uid : from.trim() === namespace) return undefined;
  const refuse = (doubt: string): string =>
    `the ManagedCluster ${name} ${doubt}, so nothing was deleted; if it is this cluster's, annotate it with ${importAnnotations.from}=${namespace}`;
  if (from !== undefined || source !== undefined) return refuse("was not imported from this HostedCluster");

  const namesakes = await client.list(hostedClusters, { fieldSelector: `metadata.name=${name}` }).catch(ignoreNotFound);
  const rival =
    namesakes?.find((each) => each.metadata.namespace !== namespace) ??
    (await client.get(clusterDeployments, { namespace: name, name }));
  if (rival) return refuse(`may belong to the ${rival.kind} ${fullName(rival.metadata)}`);
  const [ours, theirs] = [hosted?.spec?.clusterID, claimOf(managed, openShiftClaims.id)];
  return ours && theirs && ours !== theirs ? refuse("has another cluster ID") : undefined;
}
