import { join } from "node:path";
import { Sources } from "../../channel/sources.ts";
import { WebhookReceiver } from "../../channel/webhook/receiver.ts";
import { cacheHome } from "../../manifest/programs.ts";
import { SubscriptionController } from "../../subscription/controller.ts";
import { ImageSetSweeper } from "../../subscription/image-sets/sweeper.ts";
import { clusterEnvironment } from "../../subscription/render/environment.ts";
import { defaultTrust } from "../../subscription/trust.ts";
import type { HubControllers } from "./wiring.ts";

export const subscriptionControllers: HubControllers = {
  subscription({ cluster, pipeline, options, routes }) {
    const sources = new Sources(cluster, {
      cacheDir: options.cacheDir ?? join(cacheHome(), "sources"),
      localRoots: options.localRoot ?? [],
    });
    const isWatched = matcher(options.watchNamespace ?? ["*"]);
    const controller = new SubscriptionController(cluster, pipeline, sources, {
      environment: clusterEnvironment(cluster, options),
      serves: ({ metadata }) => isWatched(metadata.namespace ?? ""),
      trust: {
        trustedNamespaces: options.trustedNamespace ?? defaultTrust.trustedNamespaces,
        tenantClusterKinds: options.tenantClusterKind ?? defaultTrust.tenantClusterKinds,
        defaultServiceAccount: options.defaultServiceAccount,
      },
    });
    const sweeper = new ImageSetSweeper(cluster, isWatched);
    const webhooks = options.listen ? new WebhookReceiver(cluster, (name) => sources.notify(name)) : undefined;
    if (webhooks) routes.set("/webhook", (request, response) => webhooks.handle(request, response));
    return {
      start() {
        // Not awaited: it waits for the ClusterImageSet CRD, without which Subscriptions work as well.
        sweeper.start().catch((error: unknown) => cluster.log.error({ err: error }, "could not start"));
        return controller.start();
      },
      async stop() {
        webhooks?.stop();
        // Sources first: a Subscription that lets go of a running source also discards its cache.
        await Promise.all([sources.stop(), controller.stop(), sweeper.stop()]);
      },
    };
  },
};

function matcher(patterns: readonly string[]): (name: string) => boolean {
  const expression = new RegExp(
    `^(${patterns.map((pattern) => pattern.replace(/[^\w*-]/g, "\\$&").replaceAll("*", ".*")).join("|")})$`,
  );
  return (name) => expression.test(name);
}
