import { secrets } from "../../api/builtin.ts";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { type KubeObject, type ResourceOf, typeMeta } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { foreignReason } from "../../api/reasons.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { type StatusUpdate, updateStatus } from "../../kube/status.ts";
import { manager } from "../field-manager.ts";
import { outcomeOf } from "../outcome.ts";
import type { Cloud } from "./cloud.ts";

export function simulated(type: string, holds: boolean, reason: string, message = reason): ConditionUpdate {
  return { type, status: holds ? "True" : "False", reason: foreignReason(reason), message: `${message} (simulated)` };
}

/** What Hive and HyperShift have in common: an object that a cluster is made for, and destroyed with. */
export abstract class Installer<T extends KubeObject> extends LoopController {
  protected readonly cache: Informer<T>;
  protected readonly cloud: Cloud;
  readonly #resource: ResourceOf<T>;
  readonly #finalizer: string;
  readonly #provided = new Map<string, string>();

  constructor(cluster: Cluster, cloud: Cloud, resource: ResourceOf<T>, finalizer: string) {
    super(cluster, `simulated-${resource.plural}`);
    this.cloud = cloud;
    this.#resource = resource;
    this.#finalizer = finalizer;
    this.cache = this.loop.watchPrimary(resource);
  }

  /** The time until which the object is left alone, even when it is being deleted. */
  protected abstract pausedUntil(object: T): number;
  /** Takes one step. Its status write triggers the next reconcile. */
  protected abstract advance(object: T): Promise<number | undefined>;
  protected abstract destroying(fails: boolean): ConditionUpdate[];

  protected async reconcile(key: string): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const object = this.cache.get(key);
    // Someone took the finalizer off, and no API server is to be left behind.
    if (this.#provided.get(key) !== object?.metadata.uid) await this.#destroy(key);
    if (!object) return undefined;
    const resumeAt = this.pausedUntil(object);
    if (resumeAt > clock.now()) return Number.isFinite(resumeAt) ? resumeAt : undefined;

    if (!object.metadata.deletionTimestamp) {
      const held = await setFinalizer(client, this.#resource, object, this.#finalizer, true);
      return held === object ? this.advance(object) : undefined;
    }
    const outcome = outcomeOf(object);
    if (outcome !== "ready") return this.report(object, { conditions: this.destroying(outcome === "failing") });
    await this.#destroy(key);
    await setFinalizer(client, this.#resource, object, this.#finalizer, false);
    return undefined;
  }

  /** Replaces the status, since a merge patch would drop the null that HyperShift's CRD requires of a rollout under way. */
  protected async report(object: T, update: StatusUpdate): Promise<undefined> {
    const target = { resource: this.#resource, cache: this.cache, manager, replace: true };
    await updateStatus(this.cluster, target, object, update);
  }

  /** Makes the cluster, and the Secret with its kubeconfig. Returns why it could not. */
  protected async provide(object: T, version: string, secretName: string): Promise<string | undefined> {
    const { namespace, name, uid = "" } = object.metadata;
    let kubeconfig: string | undefined;
    try {
      kubeconfig = await this.cloud.provide({ id: uid, name, version });
    } catch (error) {
      return messageOf(error);
    }
    this.#provided.set(`${namespace}/${name}`, uid);
    if (!kubeconfig) return undefined;
    const ownerReferences = [{ ...typeMeta(this.#resource), name, uid }];
    const metadata = { namespace, name: secretName, ownerReferences };
    const secret = { ...typeMeta(secrets), metadata, data: { kubeconfig: btoa(kubeconfig) } };
    await this.cluster.client.apply(secrets, secret, { manager });
    return undefined;
  }

  async #destroy(key: string): Promise<void> {
    const id = this.#provided.get(key);
    if (id) await this.cloud.destroy(id);
    this.#provided.delete(key);
  }
}
