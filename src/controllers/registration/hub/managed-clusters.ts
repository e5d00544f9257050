import { isDeepStrictEqual } from "node:util";
import { clusterRoles, namespaces, roleBindings } from "../../../api/builtin.ts";
import type { ConditionUpdate } from "../../../api/conditions.ts";
import { clusterInfos } from "../../../api/delivery.ts";
import { labels } from "../../../api/keys.ts";
import { type KubeObject, typeMeta } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { refuseClusterName } from "../../../api/registration/identity.ts";
import { clusterFinalizers, clusterLabels, hubFieldManager } from "../../../api/registration/keys.ts";
import {
  clusterCondition,
  clusterConditions,
  type ManagedCluster,
  managedClusters,
  type Taint,
} from "../../../api/registration/managed-cluster.ts";
import { manifestWorks } from "../../../api/work/manifest-work.ts";
import type { Pipeline } from "../../../apply/pipeline.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { type KeysOf, LoopController } from "../../../kube/control-loop.ts";
import { ApiError, hasStatus, ignoreNotFound } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { conflictRetry, reportStatus } from "../status.ts";
import { cleanUp, remaining } from "./cleanup.ts";
import { defaultsPatch, isUndecided } from "./defaults.ts";
import { AgentRbac, type RbacResult } from "./rbac.ts";

/** No cluster can have this name. */
const sharedRolesKey = "/shared-roles";
const pollInterval = 5000;
/** The statuses with which admission refuses a write. */
const admissionRefusals = [400, 403, 422];

const type = clusterConditions.accepted;
const accepted: ConditionUpdate = {
  type,
  status: "True",
  reason: "HubClusterAdminAccepted",
  message: "Accepted by hub cluster admin",
};
const denied: ConditionUpdate = {
  type,
  status: "False",
  reason: "HubClusterAdminDenied",
  message: "Denied by hub cluster admin",
};

/** Takes each ManagedCluster through acceptance, denial and deletion. */
export class ManagedClusterController extends LoopController {
  readonly #clusters: Informer<ManagedCluster>;
  readonly #namespaces: Informer<KubeObject>;
  readonly #bindings: Informer<KubeObject>;
  readonly #rbac: AgentRbac;
  readonly #acceptsEveryone: boolean;
  readonly #taints = new Map<string, readonly Taint[]>();

  constructor(hub: Cluster, pipeline: Pipeline, acceptsEveryone: boolean) {
    super(hub, "clusters", { concurrency: 8, conflictRetry });
    this.#acceptsEveryone = acceptsEveryone;
    this.loop.addAtStart(sharedRolesKey);
    this.#clusters = this.loop.watchPrimary(managedClusters);

    const labelled = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[clusterLabels.clusterName];
    const sameName = ({ metadata }: KubeObject): string | undefined => this.#clusters.get(metadata.name)?.metadata.name;
    this.#namespaces = this.#watchMetadata(namespaces, undefined, sameName);
    this.#bindings = this.#watchMetadata(roleBindings, clusterLabels.clusterName, labelled);
    // Finds the rights of clusters that vanished, finalizers and all, while no hub was running.
    this.#watchMetadata(clusterRoles, `${clusterLabels.clusterName},${labels.managed}`, labelled);
    this.#rbac = new AgentRbac(hub.client, pipeline, this.#bindings, (name) => this.loop.add(name));
    this.loop.onStop(() => this.#rbac.stop());
  }

  #watchMetadata(
    resource: typeof namespaces,
    labelSelector: string | undefined,
    clusterOf: (object: KubeObject) => string | undefined,
  ): Informer<KubeObject> {
    const keysOf: KeysOf<KubeObject> = (before, after) => [clusterOf((after ?? before) as KubeObject) || []].flat();
    return this.loop.watch(resource, keysOf, { labelSelector, metadataOnly: true, optional: true });
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    if (name === sharedRolesKey) {
      return this.#logged(name, await this.#rbac.syncSharedRoles(() => this.loop.add(name), signal));
    }
    await Promise.all([this.#namespaces.ready(), this.#bindings.ready()]);
    const cached = this.#clusters.get(name);
    if (!cached) return this.#forget(name, signal);
    if (cached.metadata.deletionTimestamp) return this.#delete(cached, signal);

    const isAccepted = cached.spec?.hubAcceptsClient || (this.#acceptsEveryone && isUndecided(cached));
    if (!isAccepted) return this.#deny(cached, signal);

    const cluster = await this.#applyDefaults(cached);
    const { errors, retryAt } = await this.#admit(name, signal);
    const failure: ConditionUpdate = { type, status: "False", reason: "Error", message: errors.join("; ") };
    await this.#report(cluster, errors.length > 0 ? failure : accepted);
    return retryAt;
  }

  /** The rights go first, so that no refused write to the ManagedCluster can leave them in place. */
  async #deny(cluster: ManagedCluster, signal: AbortSignal): Promise<number | undefined> {
    const { name } = cluster.metadata;
    const wasAccepted = clusterCondition(cluster, "accepted") !== undefined || (await this.#rbac.hasAny(name));
    const result = await this.#rbac.set(name, wasAccepted && !refuseClusterName(name) ? "ownCluster" : "none", signal);
    await this.#applyDefaults(wasAccepted ? await this.#report(cluster, denied) : cluster);
    return this.#logged(name, result);
  }

  async #applyDefaults(cluster: ManagedCluster): Promise<ManagedCluster> {
    const { client, clock } = this.cluster;
    const { name } = cluster.metadata;
    const earlierTaints = this.#taints.get(name) ?? [];
    const context = { earlierTaints, acceptsEveryone: this.#acceptsEveryone, now: clock.now() };
    const send = async (patch: object | undefined): Promise<ManagedCluster> =>
      patch ? client.patch(managedClusters, { name }, patch, { manager: hubFieldManager }) : cluster;
    const timed = defaultsPatch(cluster, context);
    const filled = await send(timed).catch((error: unknown) => {
      const untimed = defaultsPatch(cluster, { ...context, leavesTimeAdded: true });
      const isRefused = error instanceof ApiError && admissionRefusals.includes(error.status);
      if (!isRefused || isDeepStrictEqual(untimed, timed)) throw error;
      return send(untimed);
    });
    this.#taints.set(name, filled.spec?.taints ?? []);
    return filled;
  }

  async #admit(name: string, signal: AbortSignal): Promise<RbacResult> {
    const { client, clock } = this.cluster;
    const refusal = refuseClusterName(name);
    if (refusal) return { errors: [refusal] };

    const isTerminating = this.#namespaces.get(name)?.metadata.deletionTimestamp !== undefined;
    // In a terminating namespace the binding stays until the works are gone. Otherwise it is released, so that it can
    // be recreated.
    if (this.#rbac.holdsWorkBinding(name)) {
      const isNeeded = isTerminating && (await remaining(client, manifestWorks, name)).length > 0;
      if (!isNeeded) await this.#rbac.releaseWorkBinding(name);
    }
    const retryAt = clock.now() + pollInterval;
    if (isTerminating)
      return { errors: [`the namespace ${name} is terminating; it is created again once it is gone`], retryAt };
    try {
      await this.#ensureNamespace(name);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 409 || error.status >= 429) throw error;
      return { errors: [`Namespace ${name}: ${messageOf(error)}`], retryAt };
    }
    return this.#rbac.set(name, "full", signal);
  }

  /** Labelled but never owned, so nothing of ours can delete it. */
  async #ensureNamespace(name: string): Promise<void> {
    const { client } = this.cluster;
    const existing = this.#namespaces.get(name) ?? (await client.get(namespaces, { name }));
    const metadata = { name, labels: { [clusterLabels.clusterName]: name } };
    if (!existing) await client.create(namespaces, { ...typeMeta(namespaces), metadata });
    else if (existing.metadata.labels?.[clusterLabels.clusterName] !== name)
      await client.patch(namespaces, { name }, { metadata });
  }

  async #delete(cluster: ManagedCluster, signal: AbortSignal): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const { name, finalizers = [], deletionTimestamp = "" } = cluster.metadata;
    const ours: string[] = [clusterFinalizers.resources, clusterFinalizers.access];
    const others = finalizers.filter((finalizer) => !ours.includes(finalizer));
    if (others.length === finalizers.length) return this.#forget(name, signal);

    // As in a denial, this must not wait for writes that may fail.
    if (!cluster.spec?.hubAcceptsClient) await this.#rbac.set(name, "none", signal);
    const progress = await cleanUp(client, name, clock.now());
    const isEmpty = progress.status === "True";
    const keepsWorks = !isEmpty && cluster.spec?.hubAcceptsClient && !refuseClusterName(name);
    const { errors } = await this.#rbac.set(name, keepsWorks ? "worksOnly" : "none", signal);
    const failure: ConditionUpdate = {
      ...progress,
      status: "False",
      reason: "DeletingError",
      message: errors.join("; "),
    };
    const reported = await this.#report(cluster, errors.length > 0 ? failure : progress);
    if (!isEmpty || errors.length > 0) {
      // Most deletions finish quickly, so the first checks come sooner.
      const waited = clock.now() - Date.parse(deletionTimestamp);
      return clock.now() + Math.min(Math.max(waited / 10, 250), pollInterval);
    }
    await this.#deleteRecords(name);
    const metadata = { resourceVersion: reported.metadata.resourceVersion, finalizers: others };
    await client.patch(managedClusters, { name }, { metadata }, { manager: hubFieldManager }).catch(ignoreNotFound);
    return undefined;
  }

  async #forget(name: string, signal: AbortSignal): Promise<number | undefined> {
    const result = await this.#rbac.set(name, "none", signal);
    if (result.errors.length === 0) await this.#deleteRecords(name);
    this.#taints.delete(name);
    return this.#logged(name, result);
  }

  /** Call once the agent has no rights left, or it would publish its ClusterInfo again. */
  async #deleteRecords(name: string): Promise<void> {
    // A later cluster of this name must not get Deliveries that are encrypted for this one's key.
    await this.cluster.client.delete(clusterInfos, { namespace: name, name }).catch((error: unknown) => {
      // A role that was written for an earlier release lacks this right, and must not hold up the deletion.
      if (!hasStatus(error, 403)) throw error;
      this.cluster.log.warn(
        { cluster: name, error: messageOf(error) },
        "a deleted cluster's ClusterInfo is left behind",
      );
    });
    await this.#rbac.forget(name);
  }

  async #report(cluster: ManagedCluster, condition: ConditionUpdate): Promise<ManagedCluster> {
    const reported = await reportStatus(this.cluster, managedClusters, cluster, { conditions: [condition] });
    if (reported !== cluster)
      this.cluster.log.info({ cluster: cluster.metadata.name, reason: condition.reason }, condition.message);
    return reported;
  }

  #logged(key: string, { errors, retryAt }: RbacResult): number | undefined {
    if (errors.length > 0) this.cluster.log.warn({ key, errors }, "cannot update agents' rights");
    return retryAt;
  }
}
