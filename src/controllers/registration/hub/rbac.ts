import { roleBindings } from "../../../api/builtin.ts";
import type { InventoryOwner } from "../../../api/inventory.ts";
import { describeRef, type KubeObject, type Named } from "../../../api/object.ts";
import { clusterFinalizers } from "../../../api/registration/keys.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import type { Pipeline } from "../../../apply/pipeline.ts";
import { controllerPolicy, pruneFreely } from "../../../apply/policy.ts";
import type { SyncResult } from "../../../apply/result.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { type AccessLevel, accessObjects, bindingName, sharedRoles } from "./rbac-objects.ts";

export interface RbacResult {
  readonly errors: readonly string[];
  readonly retryAt?: number;
}

const sharedOwner: InventoryOwner = { kind: "Hub", namespace: "", name: "registration" };
const sharedManifests = toManifests(sharedRoles);

/** Keeps each agent's rights at the level it is given, through the pipeline. */
export class AgentRbac {
  readonly #client: KubeClient;
  readonly #pipeline: Pipeline;
  readonly #bindings: Informer<KubeObject>;
  readonly #wake: (cluster: string) => void;
  /** The pipeline backs off from a failing object only while it is given the very same list. */
  readonly #declared = new Map<string, { level: AccessLevel; manifests: Manifest[] }>();

  constructor(client: KubeClient, pipeline: Pipeline, bindings: Informer<KubeObject>, wake: (cluster: string) => void) {
    this.#client = client;
    this.#pipeline = pipeline;
    this.#bindings = bindings;
    this.#wake = wake;
  }

  async syncSharedRoles(wake: () => void, signal: AbortSignal): Promise<RbacResult> {
    return this.#sync(sharedOwner, sharedManifests, wake, signal);
  }

  async hasAny(cluster: string): Promise<boolean> {
    return (await this.#pipeline.open(ownerOf(cluster), () => this.#wake(cluster))).inventory.size > 0;
  }

  async set(cluster: string, level: AccessLevel, signal: AbortSignal): Promise<RbacResult> {
    const known = this.#declared.get(cluster);
    const declared = known?.level === level ? known : { level, manifests: toManifests(accessObjects(cluster, level)) };
    this.#declared.set(cluster, declared);

    // Revoking comes first and by itself: pruning would wait for everything else to apply.
    for (const role of ["registration", "work"] as const) {
      const target = { namespace: cluster, name: bindingName(cluster, role) };
      const isWanted = declared.manifests.some(({ object }) => object.metadata.name === target.name);
      const mayExist = this.#bindings.get(target) !== undefined || (known !== undefined && known !== declared);
      if (!isWanted && mayExist) await this.#removeBinding(target);
    }
    if (level === "none" && !(await this.hasAny(cluster))) return { errors: [] };
    return this.#sync(ownerOf(cluster), declared.manifests, () => this.#wake(cluster), signal);
  }

  /** Whether someone has deleted the work binding, and our finalizer holds it. */
  holdsWorkBinding(cluster: string): boolean {
    const binding = this.#bindings.get({ namespace: cluster, name: bindingName(cluster, "work") });
    return binding?.metadata.deletionTimestamp !== undefined;
  }

  releaseWorkBinding(cluster: string): Promise<void> {
    return this.#release({ namespace: cluster, name: bindingName(cluster, "work") });
  }

  /** Call once the cluster's level is "none". */
  async forget(cluster: string): Promise<void> {
    const { inventory } = await this.#pipeline.open(ownerOf(cluster), () => {});
    if (inventory.size === 0) await inventory.discard();
    this.#pipeline.close(ownerOf(cluster));
    this.#declared.delete(cluster);
  }

  stop(): void {
    for (const owner of [sharedOwner, ...[...this.#declared.keys()].map(ownerOf)]) this.#pipeline.close(owner);
  }

  async #sync(
    owner: InventoryOwner,
    manifests: Manifest[],
    wake: () => void,
    signal: AbortSignal,
  ): Promise<RbacResult> {
    const set = await this.#pipeline.open(owner, wake);
    const policy = controllerPolicy(owner, this.#client);
    const result = await set.sync({ manifests, policy, prune: pruneFreely }, signal);
    return { errors: errorsIn(result), retryAt: result.retryAt };
  }

  async #removeBinding(target: Named): Promise<void> {
    await this.#client.delete(roleBindings, target);
    await this.#release(target);
  }

  async #release(target: Named): Promise<void> {
    const { deletionTimestamp, finalizers, resourceVersion } =
      (await this.#client.get(roleBindings, target))?.metadata ?? {};
    if (!deletionTimestamp || !finalizers?.includes(clusterFinalizers.workBinding)) return;
    const metadata = {
      resourceVersion,
      finalizers: finalizers.filter((name) => name !== clusterFinalizers.workBinding),
    };
    await this.#client.patch(roleBindings, target, { metadata }).catch(ignoreNotFound);
  }
}

function ownerOf(name: string): InventoryOwner {
  return { kind: managedClusters.kind, namespace: "", name };
}

function toManifests(objects: readonly KubeObject[]): Manifest[] {
  return objects.map((object) => ({ object, origin: { file: "registration" } }));
}

function errorsIn({ outcomes, pruned }: SyncResult): string[] {
  return [
    ...outcomes.flatMap(({ ref, verdict }) => (verdict.state === "failed" ? [{ ref, message: verdict.message }] : [])),
    ...(pruned?.failed ?? []),
  ].map(({ ref, message }) => `${describeRef(ref)}: ${message}`);
}
