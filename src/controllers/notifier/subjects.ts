import { type Channel, channels } from "../../api/channel.ts";
import { clusterCurators } from "../../api/curator/cluster-curator.ts";
import type { Subject } from "../../api/notifier.ts";
import { type KubeObject, parseFullName, type Resource } from "../../api/object.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../../api/subscription-status.ts";
import { managedClustersUpgrades } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { ControlLoop } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { hasLostFields, heldDeletionsIn, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import type { ObservedObjects } from "./decide.ts";
import { subjectOf } from "./scope.ts";

export interface SubjectListener {
  /** Returns the keys to reconcile. */
  changed(subject: Subject): string[];
  kindListed(): void;
}

/** The watches on everything that Notifiers report on. */
export class Subjects implements ObservedObjects {
  readonly #byKind = new Map<string, Informer<KubeObject>>();
  readonly #channels: Informer<Channel>;
  readonly #details: Informer<SubscriptionStatus>;

  constructor(loop: ControlLoop, { changed, kindListed }: SubjectListener) {
    const watch = (resource: Resource, optional: boolean): void => {
      const keysOf = (before?: KubeObject, after?: KubeObject): string[] =>
        changed(subjectOf((after ?? before) as KubeObject));
      const informer = loop.watch<KubeObject>(resource, keysOf, { optional });
      this.#byKind.set(resource.kind, informer);
      void informer.listed().then(kindListed);
    };
    watch(subscriptions, false);
    for (const resource of [managedClusters, managedClustersUpgrades, clusterCurators]) watch(resource, true);
    this.#channels = loop.watch(channels, () => []);
    this.#details = loop.watch(
      subscriptionStatuses,
      (_before, _after, key) => {
        const subject = { kind: subscriptions.kind, ...parseFullName(key) };
        return hasLostFields((this.find(subject) as Subscription | undefined)?.status) ? changed(subject) : [];
      },
      { metadataOnly: true },
    );
  }

  /** A kind that is absent or closed to us is left out. Any other failure throws, so that it never looks like that. */
  async listedKinds(): Promise<string[]> {
    const kinds: string[] = [];
    for (const [kind, informer] of this.#byKind) {
      try {
        await informer.ready();
        kinds.push(kind);
      } catch (error) {
        if (!hasStatus(error, 403, 404)) throw error;
      }
    }
    return kinds;
  }

  all(): Subject[] {
    return [...this.#byKind.values()].flatMap((informer) => informer.items().map(subjectOf));
  }

  find(subject: Subject): KubeObject | undefined {
    return this.#byKind.get(subject.kind)?.get(subject);
  }

  findChannel(name: string): Channel | undefined {
    return this.#channels.get(name);
  }

  withStatus(stored: Subscription): Subscription | undefined {
    if (!hasLostFields(stored.status)) return stored;
    const details = this.#details.get(stored.metadata);
    const { status } = withWholeStatus(stored, details);
    return hasLostFields(status)
      ? undefined
      : { ...stored, status: { ...status, heldDeletions: heldDeletionsIn(details) } };
  }
}
