import { configMaps } from "../src/api/builtin.ts";
import { findCondition } from "../src/api/conditions.ts";
import { typeMeta } from "../src/api/object.ts";
import { type ManifestWork, manifestWorks } from "../src/api/work/manifest-work.ts";
import type { Tools } from "../src/sandbox/tools.ts";
import { until } from "../src/sandbox/until.ts";
import { clusterName, withJoinedAgent } from "./joined-agent.ts";
import { duration, type Row, summarize, times } from "./report.ts";
import { type Rig, seconds, smallObjects } from "./rig.ts";

const size = 500;

/** One work of 500 objects, sent through a hub to a joined agent, beside a bare loop on the same managed cluster. */
export async function benchWork(hub: Rig, tools: Tools): Promise<Row[]> {
  const controller = await hub.run("run", "--controllers", "registration");
  return withJoinedAgent(hub, tools, async (spoke, agent) => {
    await round(hub, spoke); // Warms both API servers, so that no contestant pays for that.
    const { floor, stored, reported, changeWrites } = await summarize(() => round(hub, spoke), ["changeWrites"]);
    const memory = agent.peakMebibytes();
    return [
      { measure: "Bare apply loop, 500 objects", result: duration(floor) },
      {
        measure: "A work of 500 objects, from the hub accepting it to the last object stored",
        result: `${duration(stored)}: ${times(stored / floor)} the bare loop`,
        target: "within 1.5×",
        met: stored / floor <= 1.5,
      },
      {
        measure: "The same, until the hub shows Applied",
        result: `${duration(reported)}: ${times(reported / floor)} the bare loop`,
      },
      {
        measure: "Objects written when one of them changes",
        result: `${changeWrites}`,
        target: "1",
        met: changeWrites === 1,
      },
      {
        measure: "Agent's peak memory, with four such works",
        result: `${Math.round(memory)} MiB`,
        target: "150 MiB",
        met: memory < 150,
      },
    ];
  }).finally(controller.stop);
}

async function round(hub: Rig, spoke: Rig): Promise<Record<"floor" | "stored" | "reported" | "changeWrites", number>> {
  const { client } = hub.cluster;
  const [bareNamespace, namespace] = [await spoke.namespace(), await spoke.namespace()];
  const floor = await seconds(() => spoke.bareApply(smallObjects(size, bareNamespace)));

  const metadata = { namespace: clusterName, name: namespace };
  const isApplied = ({ metadata: { generation }, status }: ManifestWork): boolean => {
    const applied = findCondition(status?.conditions, "Applied");
    return applied?.status === "True" && applied.observedGeneration === generation;
  };
  const work = {
    ...typeMeta(manifestWorks),
    metadata,
    spec: { workload: { manifests: smallObjects(size, namespace) } },
  };
  const at = { accepted: 0, stored: 0 };
  await hub.secondsUntil(manifestWorks, metadata, isApplied, async () => {
    // Objects are written in order, 32 at a time, so the last one listed is stored within one request of the end.
    await spoke.secondsUntil(
      configMaps,
      { namespace, name: `c${size - 1}` },
      () => true,
      async () => {
        await client.create(manifestWorks, work, { metadataOnly: true });
        at.accepted = performance.now();
      },
    );
    at.stored = performance.now();
  });
  const reported = (performance.now() - at.accepted) / 1000;

  const before = await spoke.objectRequests();
  await client.patch(manifestWorks, metadata, [
    { op: "replace", path: "/spec/workload/manifests/250/data/value", value: "second" },
  ]);
  await until("the change", async () => isApplied((await client.get(manifestWorks, metadata)) as ManifestWork));
  const changeWrites = (await spoke.objectRequests()).writes - before.writes;
  return { floor, stored: (at.stored - at.accepted) / 1000, reported, changeWrites };
}
