import { timestamp } from "../../api/conditions.ts";
import { type KubeObject, parseFullName, type Resource, typeMeta } from "../../api/object.ts";
import { clusterServiceVersions, installPlans, operatorSubscriptions } from "../../api/upgrade/olm.ts";
import { ensureNamespace } from "../../apply/sync/write.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { asSimulator } from "../field-manager.ts";
import { type Namespace, nextOlmWrites, serviceVersionOf, versionsOf, type Write } from "./olm-steps.ts";
import { Pacer, simulatedLabel } from "./simulation.ts";

const kinds = { subscriptions: operatorSubscriptions, plans: installPlans, serviceVersions: clusterServiceVersions };

/** Simulates the Operator Lifecycle Manager. Its keys are namespaces. */
export class OlmSimulator extends LoopController {
  readonly #caches: { field: string; resource: Resource; cache: Informer<KubeObject> }[];
  readonly #pacer: Pacer;

  constructor(cluster: Cluster, stepInterval: number) {
    super(cluster, "simulated-olm");
    this.#pacer = new Pacer(stepInterval);
    this.#caches = Object.entries<Resource>(kinds).map(([field, resource]) => ({
      field,
      resource,
      cache: this.loop.watch<KubeObject>(resource, (_before, _after, key) => [parseFullName(key).namespace], {
        replay: true,
      }),
    }));
  }

  protected async reconcile(namespace: string): Promise<number | undefined> {
    const now = this.cluster.clock.now();
    const lists = this.#caches.map(({ field, cache }) => [
      field,
      cache.items().filter(({ metadata }) => metadata.namespace === namespace),
    ]);
    const writes = nextOlmWrites(Object.fromEntries(lists) as Namespace, timestamp(now));
    const due = writes.length > 0 ? this.#pacer.wait(namespace, now) : undefined;
    if (!due) for (const write of writes) await this.#write(write);
    return due;
  }

  async #write({ verb, object }: Write): Promise<void> {
    const { client } = this.cluster;
    const target = this.#caches.find(({ resource }) => resource.kind === object.kind);
    if (!target) return;
    if (verb === "delete") return client.delete(target.resource, object.metadata);
    target.cache.assume(await (verb === "create" ? create : replaceStatus)(client, target.resource, object));
  }
}

function replaceStatus(client: KubeClient, resource: Resource, object: KubeObject): Promise<KubeObject> {
  return writeStatus(client, { resource, ...asSimulator, replace: true, anyVersion: true }, object, object.status);
}

async function create(client: KubeClient, resource: Resource, object: KubeObject): Promise<KubeObject> {
  const { metadata } = await client.create(resource, object, asSimulator);
  return replaceStatus(client, resource, { ...object, metadata });
}

/** Installs the oldest version of the operator `namespace/name`, with upgrades that need approval. */
export async function installOperator(
  client: KubeClient,
  key: string,
  annotations?: Record<string, string>,
): Promise<void> {
  const { namespace, name } = parseFullName(key);
  if (await client.get(operatorSubscriptions, { namespace, name })) return;
  await ensureNamespace(client, namespace);
  await create(client, clusterServiceVersions, serviceVersionOf(namespace, versionsOf(name)[0] ?? "", "Succeeded"));
  const spec = {
    name,
    channel: "stable",
    installPlanApproval: "Manual",
    source: "simulated",
    sourceNamespace: namespace,
  };
  const metadata = { name, namespace, labels: simulatedLabel, annotations };
  await client.create(operatorSubscriptions, { ...typeMeta(operatorSubscriptions), metadata, spec }, asSimulator);
}
