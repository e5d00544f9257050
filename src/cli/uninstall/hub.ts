import { configMaps, roleBindings, secrets } from "../../api/builtin.ts";
import { bundles, clusterInfos, deliveries } from "../../api/delivery.ts";
import { inventories } from "../../api/inventory.ts";
import { labels } from "../../api/keys.ts";
import { crdName } from "../../api/kind.ts";
import { installedKinds } from "../../api/kinds.ts";
import { notifierRecords, notifiers } from "../../api/notifier.ts";
import { type KubeObject, type Resource, refOf, typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { clusterFinalizers, clusterLabels } from "../../api/registration/keys.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { shardLabel } from "../../api/shard.ts";
import { count } from "../../api/text.ts";
import { verifications } from "../../api/verification.ts";
import { workFinalizers } from "../../api/work/keys.ts";
import { manifestWorks } from "../../api/work/manifest-work.ts";
import { isCrd } from "../../apply/rules/kinds.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { relayName } from "../../channel/webhook/relay.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { electionLeases } from "../../kube/leader-election.ts";
import { heldLeases, hubApp } from "../install/deployments.ts";
import { deployedObjects, hubRoles, installation, isAdmissionRule } from "../install/manifests.ts";
import {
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

/** Deleting these deletes nothing that was applied. An agent leaves the objects of a Delivery that is merely gone. */
const kindsSafeToDelete = new Set([
  "Channel",
  "Subscription",
  "SubscriptionSet",
  "SubscriptionStatus",
  "SubscriptionReport",
  clusterInfos.kind,
  bundles.kind,
  deliveries.kind,
  notifiers.kind,
  notifierRecords.kind,
  verifications.kind,
]);

export async function hubSteps(cluster: Cluster, namespace: string, withCrds: boolean): Promise<UninstallStep[]> {
  const { client } = cluster;
  const crds = withCrds ? await crdSteps(cluster) : [];
  // The admission policies restrict agents and users, so they stay as long as any CRD does.
  const keepsPolicies = !withCrds || crds.some(({ run }) => !run);
  const declared = [...installation(false), ...hubRoles(), ...deployedObjects("hub/controllers")].filter(
    (object) => !isCrd(refOf(object)) && !(keepsPolicies && isAdmissionRule(object)) && !isSharedWithOcm(object),
  );
  const leases = await client.list(electionLeases, { labelSelector: shardLabel });
  const relay = { ...typeMeta(configMaps), metadata: { namespace, name: relayName } };
  const isHeld = (await heldLeases(client)).length > 0;
  return [
    ...(await stopDeployments(cluster, namespace, hubApp)),
    ...(isHeld ? [{ title: "Wait until no hub holds a Lease", run: () => untilLeaderless(cluster) }] : []),
    ...(await finalizerSteps(cluster)),
    ...crds,
    ...(await deleteEach(cluster, [...leases, relay])),
    ...(await deleteInstalled(cluster, declared, namespace)),
  ];
}

function isSharedWithOcm({ metadata }: KubeObject): boolean {
  return metadata.name.startsWith("open-cluster-management:");
}

/** A killed leader leaves its name in the Lease, so only a renewal shows that a hub is alive. */
async function untilLeaderless(cluster: Cluster): Promise<void> {
  const { client, clock } = cluster;
  const startedAt = clock.now();
  const before = new Set((await heldLeases(client)).map(({ metadata }) => metadata.resourceVersion));
  await until(cluster, "the hub to stop", async () => {
    const held = await heldLeases(client);
    const renewed = held.find(({ metadata }) => !before.has(metadata.resourceVersion));
    if (renewed) throw new Problem("StillRunning", `${renewed.spec?.holderIdentity} still runs a hub; stop it first`);
    return held.every(({ spec }) => clock.now() - startedAt > (spec?.leaseDurationSeconds ?? 0) * 1000);
  });
}

async function finalizerSteps({ client }: Cluster): Promise<UninstallStep[]> {
  // Finalizers with OCM's names are ours only if we registered the clusters. A running agent restores those of its works.
  const hasRegistered = ({ metadata }: KubeObject): boolean => metadata.name.startsWith("managedcluster-");
  const isOurFleet =
    (await hasOurCrd(client, managedClusters)) || (await listAll(client, inventories)).some(hasRegistered);
  const ocmFinalizers: string[] = isOurFleet ? [...Object.values(clusterFinalizers), workFinalizers.work] : [];
  const isUnwanted = (name: string): boolean => name.startsWith("fleetsync.io/") || ocmFinalizers.includes(name);
  const holders = async (resource: Resource): Promise<KubeObject[]> => {
    const all = await listAll(client, resource, resource === roleBindings ? clusterLabels.clusterName : undefined);
    return all.filter(({ metadata }) => metadata.finalizers?.some(isUnwanted));
  };
  const steps: UninstallStep[] = [];
  for (const resource of [...installedKinds, roleBindings]) {
    const { length } = await holders(resource);
    const release = ({ metadata }: KubeObject): Promise<void> =>
      removeFrom(client, resource, metadata, "finalizers", isUnwanted);
    if (length === 0) continue;
    steps.push({
      title: `Remove the finalizers of ${count(length, resource.kind)}`,
      async run() {
        await forEachConcurrently(await holders(resource), 8, release);
        if (resource !== manifestWorks && (await holders(resource)).length > 0)
          throw new Problem("StillRunning", `a running hub has put ${resource.kind} finalizers back; stop it first`);
      },
    });
  }
  return steps;
}

/** Deleting a CRD deletes its objects, and with them the workloads or clusters that they own. So a CRD in use is kept. */
async function crdSteps(cluster: Cluster): Promise<UninstallStep[]> {
  const { client } = cluster;
  const steps: UninstallStep[] = [];
  for (const kind of installedKinds) {
    if (kind === inventories || !(await hasOurCrd(client, kind))) continue;
    const objects = kindsSafeToDelete.has(kind.kind) ? [] : await listAll(client, kind);
    const { length } = objects.filter((object) => !markOn(object)?.startsWith("BuiltInSet:"));
    const kept = { title: `Keep CRD ${crdName(kind)}, which has ${count(length, "object")}` };
    steps.push(length === 0 ? deleteCrd(cluster, kind) : kept);
  }
  const hasAgent = (await listAll(client, secrets, labels.agentStore)).length > 0;
  return [...steps, ...(await inventorySteps(cluster, "hub", hasAgent))];
}
