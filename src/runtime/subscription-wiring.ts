import { join } from "node:path";
import { globMatcher } from "../api/hub-scope.ts";
import { parseFullName } from "../api/object.ts";
import { shardOf } from "../api/shard.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { Sources } from "../channel/sources.ts";
import { cacheHome } from "../manifest/programs.ts";
import { SubscriptionController } from "../subscription/controller.ts";
import { DeliveryCollector } from "../subscription/delivery-collector.ts";
import type { GateLookup } from "../subscription/image-sets/sweeper.ts";
import { ImageSetSweeper } from "../subscription/image-sets/sweeper.ts";
import { trustOf } from "../subscription/ownership/trust.ts";
import { clusterEnvironment } from "../subscription/render/environment.ts";
import { gateOf } from "../subscription/schedule/gate.ts";
import { measureSubscriptions } from "../subscription/status/metrics.ts";
import { VerificationGranter } from "../subscription/verification/grants.ts";
import type { Controller, HubWiring } from "./wiring.ts";

export function createSubscriptionController({ cluster, pipeline, options, webhooks }: HubWiring): Controller {
  const { shard } = options;
  const sources = new Sources(cluster, {
    // Each shard has its own folder, since closing an unused source deletes its cache.
    cacheDir: join(options.cacheDir ?? join(cacheHome(), "sources"), shard ? `shard-${shard}` : ""),
    localRoots: options.localRoot ?? [],
  });
  const isWatched = globMatcher(options.watchNamespace ?? ["*"]);
  const serves = (subscription: Subscription): boolean =>
    isWatched(subscription.metadata.namespace ?? "") && shardOf(subscription) === shard;
  const controller = new SubscriptionController(cluster, pipeline, sources, {
    environment: clusterEnvironment(cluster, options),
    serves,
    healthRules: options.healthRules,
    isInOtherShard: (each) => isWatched(each.metadata.namespace ?? "") && shardOf(each) !== shard,
    trust: trustOf(options),
  });
  const { informer, release } = cluster.watches.open(subscriptions);
  const gateOfOwner: GateLookup = (owner, now) => {
    if (!isWatched(parseFullName(owner).namespace)) return undefined;
    const subscription = informer.get(owner);
    return subscription ? gateOf(subscription, now) : { state: "open" };
  };
  // One process cleans up for all shards.
  const sweeper = shard === undefined ? new ImageSetSweeper(cluster, gateOfOwner) : undefined;
  const collector = shard === undefined ? new DeliveryCollector(cluster) : undefined;
  const granter = new VerificationGranter(cluster, { trust: trustOf(options), serves });
  const cleanUps = [
    webhooks?.listen((channel) => sources.notify(channel)),
    measureSubscriptions(cluster.metrics, cluster.clock, () => informer.items().filter(serves)),
    informer.listen((_before, _after, key) => sweeper?.ownerChanged(key)),
    release,
  ];
  return {
    start() {
      // Not awaited: they wait for CRDs without which Subscriptions work as well.
      informer
        .listed()
        .then(
          async (isListed) => isListed && (await Promise.all([sweeper?.start(), collector?.start(), granter.start()])),
        )
        .catch((error: unknown) => cluster.log.error({ err: error }, "could not start"));
      return controller.start();
    },
    async stop() {
      for (const cleanUp of cleanUps) cleanUp?.();
      // Sources first: a Subscription that releases a running source also discards its cache.
      await Promise.all([sources.stop(), controller.stop(), sweeper?.stop(), collector?.stop(), granter.stop()]);
    },
  };
}
