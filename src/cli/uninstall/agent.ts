import { secrets } from "../../api/builtin.ts";
import { deliveries } from "../../api/delivery.ts";
import { inventories } from "../../api/inventory.ts";
import { labels } from "../../api/keys.ts";
import { agentKinds } from "../../api/kinds.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { hubSecretName } from "../../api/registration/keys.ts";
import { subscriptions } from "../../api/subscription.ts";
import { count } from "../../api/text.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workAnnotations, workFinalizers } from "../../api/work/keys.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { agentApp } from "../install/deployments.ts";
import { deployedObjects } from "../install/manifests.ts";
import {
  deleteAll,
  deleteCrd,
  deleteEach,
  deleteInstalled,
  hasOurCrd,
  inventorySteps,
  listAll,
  removeFrom,
  stopDeployments,
  type UninstallStep,
  until,
} from "./steps.ts";

export async function agentSteps(cluster: Cluster, namespace: string, withCrds: boolean): Promise<UninstallStep[]> {
  const { client } = cluster;
  const { length } = await ourAppliedWorks(cluster);
  const release = {
    title: `Let go of the objects of ${count(length, "work")}`,
    run: () => orphanAppliedObjects(cluster),
  };
  const stored = await client.list(secrets, { namespace, labelSelector: labels.agentStore, metadataOnly: true });
  const storeTitle = `Delete ${count(stored.length, "Secret")} with the agent's key, Deliveries and Bundles`;
  const stopping = await stopDeployments(cluster, namespace, agentApp);
  // In a namespace that shows no sign of our agent, a Secret of this name is OCM's.
  const credentials = { ...typeMeta(secrets), metadata: { namespace, name: hubSecretName } };
  return [
    ...stopping,
    ...(length > 0 ? [release] : []),
    ...deleteAll(cluster, secrets, stored, storeTitle),
    ...(withCrds ? await crdSteps(cluster) : []),
    ...(await deleteEach(cluster, stopping.length > 0 ? [credentials] : [])),
    ...(await deleteInstalled(cluster, deployedObjects("agent"), namespace)),
  ];
}

async function crdSteps(cluster: Cluster): Promise<UninstallStep[]> {
  const { client } = cluster;
  const steps: UninstallStep[] = [];
  for (const kind of agentKinds.filter((each) => each !== inventories)) {
    const others = (await listAll(client, kind)).filter((object) => !isOurAppliedWork(object));
    if (others.length === 0 && (await hasOurCrd(client, kind))) steps.push(deleteCrd(cluster, kind));
  }
  // The Subscription CRD may be OCM's, and a hub of an earlier release has no Delivery CRD.
  const hasHub = (await hasOurCrd(client, deliveries)) || (await hasOurCrd(client, subscriptions));
  return [...steps, ...(await inventorySteps(cluster, "agent", hasHub))];
}

function isOurAppliedWork({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[workAnnotations.clusterName] !== undefined;
}

async function ourAppliedWorks({ client }: Cluster): Promise<AppliedManifestWork[]> {
  return ((await client.list(appliedManifestWorks).catch(ignoreNotFound)) ?? []).filter(isOurAppliedWork);
}

/** Applied objects name their AppliedManifestWork as an owner, so the garbage collector would delete them with it. */
async function orphanAppliedObjects(cluster: Cluster): Promise<void> {
  const { client, discovery } = cluster;
  const appliedWorks = await ourAppliedWorks(cluster);
  await forEachConcurrently(appliedWorks, 8, async ({ metadata, status }) => {
    for (const { group = "", version, resource: plural, namespace, name } of status?.appliedResources ?? []) {
      const resource = await discovery.findByPlural(group, plural, version);
      if (resource)
        await removeFrom(client, resource, { namespace, name }, "ownerReferences", ({ uid }) => uid === metadata.uid);
    }
    await removeFrom(client, appliedManifestWorks, metadata, "finalizers", (name) => name === workFinalizers.applied);
    // Orphaning also protects objects that the status does not list.
    await client.delete(appliedManifestWorks, metadata, { uid: metadata.uid }, "Orphan");
  });
  const released = new Set(appliedWorks.map(({ metadata }) => metadata.uid));
  await until(cluster, "the garbage collector to remove the AppliedManifestWorks", async () => {
    const left = await ourAppliedWorks(cluster);
    if (left.every(({ metadata }) => released.has(metadata.uid))) return left.length === 0;
    throw new Problem("StillRunning", "a running agent has taken its works up again; stop it first");
  });
}
