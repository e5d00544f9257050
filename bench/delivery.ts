import { setTimeout } from "node:timers/promises";
import { configMaps } from "../src/api/builtin.ts";
import { subscriptions } from "../src/api/subscription.ts";
import type { Tools } from "../src/sandbox/tools.ts";
import { until } from "../src/sandbox/until.ts";
import { clusterName, withJoinedAgent } from "./joined-agent.ts";
import { duration, mebibytes, type Row, summarize, times } from "./report.ts";
import { type Rig, type Running, seconds, smallObject, smallObjects } from "./rig.ts";
import { filesOf, isReady, startSource, subscribe } from "./source.ts";

const size = 2000;

/** One Subscription of 2,000 objects, from Git through a hub to a real agent. */
export async function benchDelivery(rig: Rig, tools: Tools): Promise<Row[]> {
  const source = await startSource(rig, filesOf("app", smallObjects(size)));
  const target = { namespace: await rig.namespace(), name: "app" };
  const hub = await rig.hub(target.namespace);
  await source.offer(target.namespace);

  const measure = async (spoke: Rig, agent: Running): Promise<Row[]> => {
    const bareApply = async (): Promise<number> => {
      const namespace = await spoke.namespace();
      return seconds(() => spoke.bareApply(smallObjects(size, namespace)));
    };
    await spoke.namespace(); // It has the Subscription's name, which the bare loop must not use.
    await bareApply(); // Warms the API server.
    const floor = await bareApply();
    const first = await rig.secondsUntil(subscriptions, target, isReady, () =>
      subscribe(rig, target, "app", { clusters: [{ name: clusterName }] }),
    );

    const requests = async (): Promise<{ fetched: number; written: number }> => {
      const { all, writes } = await rig.objectRequests("bundles");
      return { fetched: all - writes, written: (await spoke.objectRequests()).writes };
    };
    const { stored, fetched, written } = await summarize(async () => {
      const value = String(Date.now());
      const revision = await source.repository.commit(filesOf("app", [smallObject(size / 2, value)]));
      await setTimeout(1500);
      const before = await requests();
      const changed = { namespace: target.namespace, name: `c${size / 2}` };
      const stored = await spoke.secondsUntil(
        configMaps,
        changed,
        ({ data }) => data?.value === value,
        () => source.announce(hub),
      );
      const isReported = async (): Promise<boolean> =>
        (await rig.cluster.client.get(subscriptions, target))?.status?.revision === revision;
      await until("the status", isReported);
      const after = await requests();
      return { stored, fetched: after.fetched - before.fetched, written: after.written - before.written };
    }, ["fetched", "written"]);

    return [
      {
        measure: "2,000 objects to a real agent, from creating the Subscription to Ready; one run",
        result: `${duration(first)}: ${times(first / floor)} the bare loop`,
      },
      { measure: "One changed file, from the webhook to the object stored there", result: duration(stored) },
      {
        measure: "Bundles fetched, and ConfigMaps written, for it",
        result: `${fetched} and ${written}`,
        target: "1 and 1",
        met: fetched === 1 && written === 1,
      },
      mebibytes("Agent's peak memory", agent.peakMebibytes(), 150),
    ];
  };
  return withJoinedAgent(rig, tools, measure).finally(() => Promise.all([hub.stop(), source.stop()]));
}
