import {
  type CustomResourceDefinition,
  customResourceDefinitions,
  deployments,
  namespaces,
  pods,
} from "../../api/builtin.ts";
import { deliveries } from "../../api/delivery.ts";
import { inventories } from "../../api/inventory.ts";
import { crdName, isOurCrd } from "../../api/kind.ts";
import { describeRef, type KubeObject, type Resource, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { hasStatus, ignoreNotFound } from "../../kube/errors.ts";
import { appLabel } from "../install/deployments.ts";

/** What uninstalling a hub and an agent have in common. */

/** Steps are worked out first, so that they can be shown. Each may be repeated. One without `run` only informs. */
export interface UninstallStep {
  readonly title: string;
  run?(): Promise<void>;
}

const waitTimeout = 120_000;

export async function until({ clock }: Cluster, what: string, isDone: () => Promise<boolean>): Promise<void> {
  const deadline = clock.now() + waitTimeout;
  while (!(await isDone())) {
    if (clock.now() > deadline) throw new Problem("TimedOut", `gave up waiting for ${what}; run this again`);
    await sleep(clock, 250);
  }
}

/** A kind that is not installed has no objects. */
export async function listAll(client: KubeClient, resource: Resource, labelSelector?: string): Promise<KubeObject[]> {
  return (await client.list<KubeObject>(resource, { labelSelector, metadataOnly: true }).catch(ignoreNotFound)) ?? [];
}

export async function hasOurCrd(client: KubeClient, resource: Resource): Promise<boolean> {
  const crd: CustomResourceDefinition | undefined = await client.get(customResourceDefinitions, {
    name: crdName(resource),
  });
  return crd !== undefined && isOurCrd(crd);
}

export async function stopDeployments(cluster: Cluster, namespace: string, app: string): Promise<UninstallStep[]> {
  const { client } = cluster;
  const selection = { namespace, labelSelector: `${appLabel}=${app}` };
  return (await client.list(deployments, selection)).map(({ metadata, spec }) => ({
    title: `Delete Deployment ${namespace}/${metadata.name}`,
    async run() {
      await client.delete(deployments, metadata);
      const { matchLabels = {} } = (spec as { selector: { matchLabels?: object } }).selector;
      const labelSelector = Object.entries({ ...matchLabels, [appLabel]: app })
        .map((pair) => pair.join("="))
        .join();
      const areGone = async (): Promise<boolean> =>
        (await client.list(pods, { namespace, labelSelector })).length === 0;
      await until(cluster, `the pods of ${metadata.name} to end`, areGone);
    },
  }));
}

/** Deletes those of the objects that exist. */
export async function deleteEach(
  { client, discovery }: Cluster,
  objects: readonly KubeObject[],
): Promise<UninstallStep[]> {
  const steps: UninstallStep[] = [];
  for (const object of objects) {
    const resource = await discovery.find(object.apiVersion, object.kind);
    if (resource && (await client.get(resource, object.metadata)))
      steps.push({
        title: `Delete ${describeRef(refOf(object))}`,
        run: () => client.delete(resource, object.metadata),
      });
  }
  return steps;
}

/** One step for many objects of a kind, and none for none. */
export function deleteAll(
  { client }: Cluster,
  resource: Resource,
  objects: readonly KubeObject[],
  title: string,
): UninstallStep[] {
  const run = (): Promise<void> => forEachConcurrently(objects, 8, ({ metadata }) => client.delete(resource, metadata));
  return objects.length > 0 ? [{ title, run }] : [];
}

/**
 * A hub may manage itself, and then shares the Inventory CRD with its agent. Whichever is removed first takes only its
 * own inventories. The agent's also keep the CRD by themselves, as they outlast `uninstall --agent` without `--crds`.
 */
export async function inventorySteps(
  cluster: Cluster,
  role: "hub" | "agent",
  isShared: boolean,
): Promise<UninstallStep[]> {
  const { client } = cluster;
  if (!(await hasOurCrd(client, inventories))) return [];
  const all = await client.list(inventories);
  const own = all.filter(({ spec }) => (spec.owner.kind === deliveries.kind ? "agent" : "hub") === role);
  if (!isShared && own.length === all.length) return [deleteCrd(cluster, inventories)];
  return [
    ...deleteAll(cluster, inventories, own, `Delete the ${role}'s ${count(own.length, "Inventory object")}`),
    { title: `Keep CRD ${crdName(inventories)}, which this cluster's ${role === "hub" ? "agent" : "hub"} also uses` },
  ];
}

export function deleteCrd(cluster: Cluster, resource: Resource): UninstallStep {
  const target = { name: crdName(resource) };
  return {
    title: `Delete CRD ${target.name}`,
    run: () => cluster.client.delete(customResourceDefinitions, target),
  };
}

/** Takes items out of a list in an object's metadata, whoever else is editing it. */
export async function removeFrom<Field extends "finalizers" | "ownerReferences">(
  client: KubeClient,
  resource: Resource,
  target: { namespace?: string; name: string },
  field: Field,
  isUnwanted: (item: NonNullable<KubeObject["metadata"][Field]>[number]) => boolean,
): Promise<void> {
  for (let conflicts = 0; ; conflicts++) {
    const metadata = (await client.get<KubeObject>(resource, target))?.metadata;
    const items: NonNullable<KubeObject["metadata"][Field]>[number][] = metadata?.[field] ?? [];
    if (!items.some(isUnwanted)) return;
    const patch = { resourceVersion: metadata?.resourceVersion, [field]: items.filter((item) => !isUnwanted(item)) };
    try {
      await client.patch(resource, target, { metadata: patch }, { metadataOnly: true });
      return;
    } catch (error) {
      if (!hasStatus(error, 404, 409) || conflicts === 10) throw error;
    }
  }
}

/** Deletes what the installation's manifests made in `namespace`, but for that namespace and the Deployments. */
export function deleteInstalled(
  cluster: Cluster,
  manifests: readonly KubeObject[],
  namespace: string,
): Promise<UninstallStep[]> {
  const objects = manifests
    .filter(({ kind }) => kind !== namespaces.kind && kind !== deployments.kind)
    .map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace: object.metadata.namespace && namespace },
    }));
  return deleteEach(cluster, objects);
}
