import { join } from "node:path";
import { shardOf } from "../api/shard.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { Sources } from "../channel/sources.ts";
import { cacheHome } from "../manifest/programs.ts";
import { SubscriptionController } from "../subscription/controller.ts";
import { ImageSetSweeper } from "../subscription/image-sets/sweeper.ts";
import { defaultTrust } from "../subscription/ownership/trust.ts";
import { clusterEnvironment } from "../subscription/render/environment.ts";
import { measureSubscriptions } from "../subscription/status/metrics.ts";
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
    isInOtherShard: (each) => isWatched(each.metadata.namespace ?? "") && shardOf(each) !== shard,
    trust: {
      trustedNamespaces: options.trustedNamespace ?? defaultTrust.trustedNamespaces,
      tenantClusterKinds: options.tenantClusterKind ?? defaultTrust.tenantClusterKinds,
      defaultServiceAccount: options.defaultServiceAccount,
    },
  });
  const sweeper = shard === undefined ? new ImageSetSweeper(cluster, isWatched) : undefined;
  const { informer, release } = cluster.watches.open(subscriptions);
  const cleanUps = [
    webhooks?.listen((channel) => sources.notify(channel)),
    measureSubscriptions(cluster.metrics, () => informer.items().filter(serves)),
    release,
  ];
  return {
    start() {
      // Not awaited: it waits for the ClusterImageSet CRD, without which Subscriptions work as well.
      sweeper?.start().catch((error: unknown) => cluster.log.error({ err: error }, "could not start"));
      return controller.start();
    },
    async stop() {
      for (const cleanUp of cleanUps) cleanUp?.();
      // Sources first: a Subscription that releases a running source also discards its cache.
      await Promise.all([sources.stop(), controller.stop(), sweeper?.stop()]);
    },
  };
}

function globMatcher(patterns: readonly string[]): (name: string) => boolean {
  const expression = new RegExp(
    `^(${patterns.map((pattern) => pattern.replace(/[^\w*-]/g, "\\$&").replaceAll("*", ".*")).join("|")})$`,
  );
  return (name) => expression.test(name);
}
