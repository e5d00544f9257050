import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { configMaps } from "../src/api/builtin.ts";
import { channels } from "../src/api/channel.ts";
import { annotations } from "../src/api/keys.ts";
import type { Named } from "../src/api/object.ts";
import { subscriptions } from "../src/api/subscription.ts";
import { until } from "../src/sandbox/until.ts";
import { atLeast, atMost, duration, mebibytes, medianOf, type Row, summarize, times } from "./report.ts";
import { type Rig, type Running, seconds, smallObject, smallObjects, withVariables } from "./rig.ts";
import { type BenchSource, filesOf, isReady, startSource, subscribe } from "./source.ts";

const idleSeconds = 5;
/** Longer than the gap within which webhooks are taken together. */
const rest = 1500;

/** A Subscription to 1,000 manifests and one to 10,000, beside kubectl and a bare loop that write the same objects. */
export async function benchSync(rig: Rig): Promise<Row[]> {
  const source = await startSource(rig, {
    ...filesOf("small", smallObjects(1000)),
    ...filesOf("large", smallObjects(10_000)),
  });
  await rig.bareApply(smallObjects(1000, await rig.namespace())); // Warms the API server, so that no contestant pays for that.
  const small = await summarize(
    () => smallRound(rig, source),
    ["changeWrites", "outsideRequests", "idleWrites", "memory"],
  );
  const large = await largeRun(rig, source);
  await source.stop();

  const { floor, kubectlFirst, kubectlChange, first, firstByHttp1, change, bareWrite, repair } = small;
  return [
    { measure: "1,000 objects: the floor", result: duration(floor) },
    {
      measure: "`kubectl apply --server-side`: first, then one file changed",
      result: `${duration(kubectlFirst)}, ${duration(kubectlChange)}`,
    },
    atMost("First sync, from creating the Subscription to Ready", first, floor, "the floor", 1.5),
    atLeast("The same", first, kubectlFirst, "kubectl", 2),
    atMost("The same", first, firstByHttp1, "the time by HTTP/1.1", 1),
    atLeast("One changed file, from the webhook to the object stored", change, kubectlChange, "kubectl", 25),
    { measure: "Objects written for it", result: `${small.changeWrites}`, target: "1", met: small.changeWrites === 1 },
    atMost("The same among 10,000 files", large.change, change, "the time among 1,000", 1.5),
    {
      measure: "First sync of those 10,000, one run",
      result: `${duration(large.first)}: ${times(large.first / first)} that of 1,000`,
    },
    {
      measure: "Object requests for a commit outside the path",
      result: `${small.outsideRequests}`,
      target: "0",
      met: small.outsideRequests === 0,
    },
    {
      measure: `Idle for ${idleSeconds} s, polling every second`,
      result: `${small.idleWrites} writes but leases, ${small.idleChecks} ref checks`,
      target: "no write, one check a poll",
      met: small.idleWrites === 0 && small.idleChecks <= idleSeconds + 1,
    },
    atMost("Drift repaired, from the edit being stored", repair, bareWrite, "one bare write", 10),
    mebibytes("Hub's peak memory at 1,000 objects", small.memory, 180),
    mebibytes("At 10,000", large.memory, 350),
  ];
}

/** Each round has a new process with an empty cache. */
async function smallRound(rig: Rig, source: BenchSource) {
  const [bare, kubectlNamespace, namespace] = [await rig.namespace(), await rig.namespace(), await rig.namespace()];
  const floor = await seconds(() => rig.bareApply(smallObjects(1000, bare)));
  const folder = join(source.repository.path, "small");
  const kubectl = (): Promise<string> => rig.kubectl(["apply", "--server-side", "-n", kubectlNamespace, "-f", folder]);
  const kubectlFirst = await seconds(kubectl);

  const target = { namespace, name: "app" };
  const { hub, first } = await firstSync(rig, source, target, "small");
  const before = await rig.objectRequests();
  const change = await changeOne(rig, source, hub, target, "small");
  const changed = await rig.objectRequests();
  await push(rig, source, hub, target, { "README.md": namespace });
  const outsideRequests = (await rig.objectRequests()).all - changed.all;
  const drift = await repairDrift(rig, bare, namespace);
  const idle = await stayIdle(rig, source, target);
  const memory = hub.peakMebibytes();
  await hub.stop();
  const kubectlChange = await seconds(kubectl);
  const other = { namespace: await rig.namespace(), name: "app" };
  const byHttp1 = await withVariables({ DISABLE_HTTP2: "true" }, () => firstSync(rig, source, other, "small"));
  await byHttp1.hub.stop();
  return {
    floor,
    kubectlFirst,
    kubectlChange,
    first,
    firstByHttp1: byHttp1.first,
    change,
    changeWrites: changed.writes - before.writes,
    outsideRequests,
    ...drift,
    ...idle,
    memory,
  };
}

async function largeRun(rig: Rig, source: BenchSource): Promise<Record<"first" | "change" | "memory", number>> {
  const target = { namespace: await rig.namespace(), name: "app" };
  const { hub, first } = await firstSync(rig, source, target, "large");
  const { change } = await summarize(async () => ({ change: await changeOne(rig, source, hub, target, "large") }));
  const memory = hub.peakMebibytes();
  await hub.stop();
  return { first, change, memory };
}

async function firstSync(
  rig: Rig,
  source: BenchSource,
  target: Required<Named>,
  path: string,
): Promise<{ hub: Running; first: number }> {
  const namespace = target.namespace ?? "";
  const hub = await rig.hub(namespace);
  await source.offer(namespace);
  await setTimeout(rest);
  return { hub, first: await rig.secondsUntil(subscriptions, target, isReady, () => subscribe(rig, target, path)) };
}

async function changeOne(rig: Rig, source: BenchSource, hub: Running, target: Named, path: string): Promise<number> {
  const value = String(Date.now());
  const revision = await source.repository.commit(filesOf(path, [smallObject(500, value)]));
  await setTimeout(rest);
  const changed = { namespace: target.namespace, name: "c500" };
  const time = await rig.secondsUntil(
    configMaps,
    changed,
    ({ data }) => data?.value === value,
    () => source.announce(hub),
  );
  await reported(rig, target, revision);
  return time;
}

async function push(
  rig: Rig,
  source: BenchSource,
  hub: Running,
  target: Named,
  files: Record<string, string>,
): Promise<void> {
  const revision = await source.repository.commit(files);
  await source.announce(hub);
  await reported(rig, target, revision);
}

function reported(rig: Rig, target: Named, revision: string): Promise<unknown> {
  return until(
    "the status",
    async () => (await rig.cluster.client.get(subscriptions, target))?.status?.revision === revision,
  );
}

/** Single writes vary a great deal, so each figure is itself the median of several. */
async function repairDrift(rig: Rig, bare: string, namespace: string): Promise<Record<"bareWrite" | "repair", number>> {
  const [writes, repairs]: [number[], number[]] = [[], []];
  for (let index = 0; index < 9; index++) {
    writes.push(await seconds(() => rig.bareApply([smallObject(index, "edited", bare)])));
    let editedAt = 0;
    const isRepaired = (value: string | undefined): boolean => {
      if (value === "edited") editedAt = performance.now();
      else repairs.push((performance.now() - editedAt) / 1000);
      return value !== "edited";
    };
    const edit = (): Promise<void> => rig.bareApply([smallObject(index, "edited", namespace)]);
    await rig.secondsUntil(configMaps, { namespace, name: `c${index}` }, ({ data }) => isRepaired(data?.value), edit);
    await setTimeout(300);
  }
  return { bareWrite: medianOf(writes), repair: medianOf(repairs) };
}

async function stayIdle(
  rig: Rig,
  { requests }: BenchSource,
  target: Named,
): Promise<Record<"idleWrites" | "idleChecks", number>> {
  const checksSoFar = requests.checks;
  await rig.cluster.client.patch(channels, target, { metadata: { annotations: { [annotations.schedule]: "1s" } } });
  await until("the first poll", () => requests.checks > checksSoFar + 1);
  const writes = async (): Promise<number> => (await rig.objectRequests("(?!leases)\\w+")).writes;
  const before = { writes: await writes(), checks: requests.checks };
  await setTimeout(idleSeconds * 1000);
  return { idleChecks: requests.checks - before.checks, idleWrites: (await writes()) - before.writes };
}
