import { secrets } from "../../api/builtin.ts";
import { describeRef, type KubeObject, type Resource, refKey, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { kubeconfigSecretName } from "../../api/resource-set/keys.ts";
import type { ResourceSet, SourceRef } from "../../api/resource-set/kinds.ts";
import { firstFew } from "../../api/text.ts";
import { MemoryInventory } from "../../apply/inventory/store.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import type { Policy } from "../../apply/policy.ts";
import { type ApplyFailure, isFailure, type Outcome } from "../../apply/result.ts";
import { markOf } from "../../apply/rules/ownership.ts";
import { sleep } from "../../kube/clock.ts";
import { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { remoteAccess } from "../../kube/remote-cluster.ts";
import { describeOrigin, type Manifest } from "../../manifest/manifest.ts";

const services: Resource = { group: "", version: "v1", kind: "Service", plural: "services", namespaced: true };
const ownerKind = "ClusterResourceSet";
const crdWait = { turns: 20, milliseconds: 250 };

/** A connection to a Cluster's own API server. It is held only while something is to be applied. */
export class WorkloadCluster {
  readonly #remote: Cluster;
  readonly #pipeline: Pipeline;

  /** Throws if the kubeconfig is absent or unsafe, or if the server is not ready. */
  static async connect(hub: Cluster, { metadata }: KubeObject, signal: AbortSignal): Promise<WorkloadCluster> {
    const name = kubeconfigSecretName(metadata.name);
    const secret = await hub.client.get(secrets, { namespace: metadata.namespace, name });
    if (!secret) throw new Problem("NoKubeconfig", `waits for the Secret ${name}`);
    const log = hub.log.child({ cluster: metadata.name });
    const remote = new Cluster(remoteAccess(secret, "value"), log, hub.clock, undefined, hub.fence);
    signal.addEventListener("abort", () => void remote.close());
    try {
      // Until this Service exists, another could be given its address.
      const isReady = await remote.client.get(services, { namespace: "default", name: "kubernetes" });
      if (!isReady) throw new Problem("NotReady", "waits for the Service default/kubernetes");
      return new WorkloadCluster(remote);
    } catch (error) {
      await remote.close();
      throw error;
    }
  }

  private constructor(remote: Cluster) {
    this.#remote = remote;
    this.#pipeline = new Pipeline(remote);
  }

  /** Returns what was not applied, in one line. Throws when the connection is lost. */
  async apply(
    set: ResourceSet,
    source: SourceRef,
    all: readonly Manifest[],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const once = set.spec?.strategy !== "Reconcile";
    const owner = { kind: ownerKind, namespace: set.metadata.namespace ?? "", name: set.metadata.name };
    const manifests = once
      ? await this.#absent(withoutRepeats(all.toReversed()).reverse(), signal)
      : withoutRepeats(all);
    const policy: Policy = {
      owner: markOf(owner),
      client: this.#remote.client,
      drift: "report",
      place: ({ metadata }, { namespaced }) => ({ namespace: namespaced ? metadata.namespace || "default" : "" }),
      async refuseTakeover(_declared, live) {
        if (once) return "it has just been created by someone else";
        if (live.shared?.holders.length) return "it belongs to a ManifestWork";
        return live.owner && !live.owner.startsWith(`${ownerKind}:`) ? `it belongs to ${live.owner}` : undefined;
      },
      refuseDeletion: () => "a ClusterResourceSet deletes nothing",
    };
    const applied = this.#pipeline.attach(owner, new MemoryInventory(), () => {});
    for (let turn = 1; ; turn++) {
      const { outcomes } = await applied.sync({ manifests, policy }, signal);
      const awaitsCrd = outcomes.some(({ verdict }) => isFailure(verdict) && verdict.reason === "WaitingForCrd");
      if (!awaitsCrd || turn === crdWait.turns) return describeRejections(outcomes, source);
      await sleep(this.#remote.clock, crdWait.milliseconds, signal);
    }
  }

  async close(): Promise<void> {
    this.#pipeline.stop();
    await this.#remote.close();
  }

  async #absent(manifests: readonly Manifest[], signal: AbortSignal): Promise<Manifest[]> {
    const { client, discovery } = this.#remote;
    const present = new Set<Manifest>();
    const look = async (manifest: Manifest): Promise<void> => {
      const { apiVersion, kind, metadata } = manifest.object;
      const resource = await discovery.find(apiVersion, kind);
      if (!resource || !metadata.name) return;
      const namespace = resource.namespaced ? metadata.namespace || "default" : undefined;
      if (await client.get(resource, { namespace, name: metadata.name })) present.add(manifest);
    };
    await forEachConcurrently(manifests, 8, look, signal);
    return manifests.filter((manifest) => !present.has(manifest));
  }
}

/** Manifests that were joined into one source often repeat an object, such as their Namespace. The last one wins. */
function withoutRepeats(manifests: readonly Manifest[]): Manifest[] {
  return [...new Map(manifests.map((manifest) => [refKey(refOf(manifest.object)), manifest])).values()];
}

function describeRejections(outcomes: readonly Outcome[], source: SourceRef): string | undefined {
  // The server quotes the values that it rejects, and those of a Secret must not be shown.
  const why = ({ reason, message }: ApplyFailure): string =>
    source.kind === "Secret" && (reason === "ApplyFailed" || reason === "Forbidden")
      ? `refused (${reason}); the answer may quote the Secret, so get it with kubectl apply --dry-run=server`
      : message;
  const lines = outcomes.flatMap(({ ref, origin, verdict }) =>
    isFailure(verdict) ? [`${describeOrigin(origin)}: ${describeRef(ref)}: ${why(verdict)}`] : [],
  );
  return firstFew(lines) || undefined;
}
