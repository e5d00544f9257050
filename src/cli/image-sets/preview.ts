import { channels } from "../../api/channel.ts";
import { parseFullName } from "../../api/object.ts";
import { asProblem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Sources } from "../../channel/sources.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { withSources } from "../../subscription/plan/temporary-sources.ts";
import { clusterEnvironment } from "../../subscription/render/environment.ts";
import { channelOf } from "../../subscription/settings.ts";
import { type ReadResult, Tracker } from "../../subscription/source/tracker.ts";

/** Reads and renders a Subscription's source from this machine, with the user's own rights to its Channel. */
export function preview(cluster: Cluster, subscription: Subscription): Promise<ReadResult> {
  return withSources(cluster, {}, (sources) => readWith(sources, cluster, subscription));
}

async function readWith(sources: Sources, cluster: Cluster, subscription: Subscription): Promise<ReadResult> {
  let tracker: Tracker | undefined;
  try {
    const name = channelOf(subscription);
    const channel = await cluster.client.get(channels, parseFullName(name));
    tracker = new Tracker({
      sources,
      clock: cluster.clock,
      environment: clusterEnvironment(cluster, {}),
      findChannel: (wanted) => (wanted === name ? channel : undefined),
      isTrusted: () => true,
      enforcedRevision: () => undefined,
      onAttempt: () => {},
    });
    tracker.follow(subscription);
    await tracker.settled();
    return tracker.attempt ?? {};
  } catch (error) {
    return { problem: asProblem(error, "FetchFailed") };
  } finally {
    tracker?.stop();
  }
}
