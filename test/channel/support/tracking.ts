import { onTestFinished } from "vitest";
import { Sources } from "../../../src/channel/sources.ts";
import { createLogger } from "../../../src/kube/log.ts";
import { Metrics } from "../../../src/kube/metrics.ts";
import { offlineEnvironment } from "../../../src/subscription/render/environment.ts";
import { Tracker } from "../../../src/subscription/source/tracker.ts";
import { manualClock } from "./fixtures.ts";

/**
 * The hub's reading of sources, with no cluster. Channels and Secrets' values are given by name, and may be changed.
 * Each call of the result makes one Subscription's Tracker, whose `read` starts over as after an edit.
 */
export function trackers(cacheDir, channels, secrets = {}) {
  const clock = manualClock(Date.now());
  const sources = new Sources(
    { clock, log: createLogger("silent"), metrics: new Metrics() },
    { cacheDir, localRoots: [] },
  );
  sources.references = () => ({ secret: async (_namespace, name) => secrets[name], release() {} });
  onTestFinished(() => sources.stop());
  return () => {
    const tracker = new Tracker({
      sources,
      clock,
      findChannel: (name) => channels[name.split("/").pop()],
      isTrusted: () => true,
      environment: offlineEnvironment({}),
      enforcedRevision: () => undefined,
      onAttempt() {},
    });
    const read = async (subscription) => {
      tracker.follow(subscription);
      await tracker.settled();
      return tracker.attempt;
    };
    return Object.assign(tracker, { read });
  };
}

export const namesIn = (rendered) => rendered.rendering.manifests.map(({ object }) => object.metadata.name);
