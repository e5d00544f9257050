import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { progressOf } from "../../api/curator/progress.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { describeRef, fullName, groupKind, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import { clusterDeployments } from "../../api/provisioning/hive.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import type { PruneResult } from "../result.ts";
import { attemptRemovals, type Pass } from "./pass.ts";

/**
 * A cluster goes in steps, each of which needs what the next one deletes: it is detached while its agent can answer,
 * its curator's destroy hooks run, and its installer destroys it with the credentials beside it. Only then may the
 * rest of a prune go. Each sync finds the step from what is left, so a restart loses nothing.
 */

interface Removed {
  readonly ref: InventoryEntry;
  readonly resource: ServedResource;
}

type Obstacle = PruneResult["failed"][number];

const curatedKinds = [groupKind(clusterDeployments), groupKind(hostedClusters)];
const isCurated = (ref: ObjectRef): boolean => curatedKinds.includes(groupKind(ref));
const isInstalled = (ref: ObjectRef): boolean => isCurated(ref) || groupKind(ref) === "Cluster.cluster.x-k8s.io";
const isManaged = (ref: ObjectRef): boolean => groupKind(ref) === groupKind(managedClusters);
const isCurator = (ref: ObjectRef): boolean => groupKind(ref) === groupKind(clusterCurators);

/** Whether an object stays in the inventory while its finalizers hold it, so that the rest can wait for it. */
export function isAwaited(ref: ObjectRef): boolean {
  return isInstalled(ref) || isManaged(ref);
}

export interface ClusterRemoval<T extends Removed> {
  /** All that the prune is about to delete. */
  readonly deletions: readonly T[];
  /** Those for which `isAwaited` holds, and that are already being deleted. */
  readonly terminating: readonly Removed[];
  delete(object: T): Promise<void>;
}

/** Takes the steps that are due. Returns what the rest of the prune must wait for. */
export async function removeClusters<T extends Removed>(pass: Pass, removal: ClusterRemoval<T>): Promise<Obstacle[]> {
  const { deletions, terminating } = removal;
  const { client } = pass.policy;
  const all = [...deletions, ...terminating];
  const obstacles: Obstacle[] = [];

  const remove = async (object: Removed): Promise<boolean> => {
    const { ref, resource } = object;
    pass.follow(refKey(ref));
    const due = deletions.find((each) => each === object);
    if (due) await removal.delete(due);
    const left = await client.get<KubeObject>(resource, ref);
    if (!left?.metadata.deletionTimestamp) {
      pass.inventory.delete(refKey(ref));
      return true;
    }
    pass.inventory.set(ref);
    obstacles.push({
      ref,
      isWaiting: true,
      message: isManaged(ref) ? "it is being detached, which needs its agent to be running" : "it is being destroyed",
    });
    return false;
  };

  // A curator stands for its cluster once that has gone, since the posthooks are still to run.
  const installed = all.filter(({ ref }) => isInstalled(ref));
  const curatorOf = (cluster: ObjectRef): Removed | undefined =>
    deletions.find(({ ref }) => isCurated(cluster) && isCurator(ref) && fullName(ref) === fullName(cluster));
  const paired = new Set(installed.map(({ ref }) => curatorOf(ref)));
  const alone = deletions.filter((each) => isCurator(each.ref) && !paired.has(each));
  const failures = await attemptRemovals(pass, [...installed, ...alone], async (object) => {
    const cluster = isInstalled(object.ref) ? object : undefined;
    const managed = cluster && all.find(({ ref }) => isManaged(ref) && ref.name === cluster.ref.name);
    if (managed && !(await remove(managed))) return;
    const curator = cluster ? curatorOf(cluster.ref) : object;
    const hooks = curator && (await runDestroyHooks(pass, curator.ref, cluster));
    if (hooks) obstacles.push(hooks);
    else if (cluster) await remove(cluster);
  });
  return [...failures, ...obstacles];
}

/**
 * Has a curator with destroy hooks destroy the cluster `removed`. Without one, it only waits for a destroy that has
 * begun. Undefined once that is done, or if the curator has no hooks.
 */
async function runDestroyHooks(pass: Pass, ref: ObjectRef, removed?: Removed): Promise<Obstacle | undefined> {
  const { client } = pass.policy;
  pass.follow(refKey(ref));
  const curator = await client.get(clusterCurators, ref);
  if (!curator || !hasDestroyHooks(curator)) return undefined;
  const { curation, state, since = "", message } = progressOf(curator);
  const running: Obstacle = { ref, isWaiting: true, message: "it is running its destroy" };
  // A Job goes on when its request is taken back.
  if (curator.spec?.desiredCuration === "destroy" || (curation === "destroy" && state === "Running")) return running;

  const cluster = removed && (await client.get<KubeObject>(removed.resource, removed.ref));
  // An older destroy was of an earlier cluster of this name.
  const hasRun = curation === "destroy" && since >= (cluster?.metadata.creationTimestamp ?? "");
  if (hasRun && state === "Failed") {
    const other = !removed && ((await client.get(clusterDeployments, ref)) ?? (await client.get(hostedClusters, ref)));
    const remedy = `run: fleetsync curations retry ${fullName(ref)}, or delete the curator to go on without its hooks`;
    return other ? undefined : { ref, message: `${message}; ${remedy}` };
  }
  if (hasRun || !cluster || cluster.metadata.deletionTimestamp) return undefined;

  const managed = cluster.kind === hostedClusters.kind && (await client.get(managedClusters, { name: ref.name }));
  if (managed) {
    const other = describeRef({ ...managedClusters, namespace: "", name: ref.name });
    return {
      ref,
      message: `its destroy would also delete ${other}, which is no part of this removal; delete that first`,
    };
  }
  const { uid, resourceVersion } = curator.metadata;
  const patch = { metadata: { uid, resourceVersion }, spec: { desiredCuration: "destroy" } };
  await client.patch(clusterCurators, ref, patch, { manager: "fleetsync-removal" });
  pass.cluster.log.info({ curator: fullName(ref) }, "asked a ClusterCurator to destroy its cluster");
  return running;
}

function hasDestroyHooks({ spec }: ClusterCurator): boolean {
  const { prehook = [], posthook = [], overrideJob } = spec?.destroy ?? {};
  return prehook.length + posthook.length > 0 || overrideJob !== undefined;
}
