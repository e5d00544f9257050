import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { configMaps } from "../src/api/builtin.ts";
import { channels } from "../src/api/channel.ts";
import { annotations } from "../src/api/keys.ts";
import { typeMeta } from "../src/api/object.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { toYaml } from "../src/manifest/print.ts";
import { gitHttpBackend, startGitServer } from "../src/sandbox/git-server.ts";
import { Repository } from "../src/sandbox/repository.ts";
import { until } from "../src/sandbox/until.ts";
import { duration, type Row, summarize, times } from "./report.ts";
import { type Rig, seconds, smallObject } from "./rig.ts";

const objects = Array.from({ length: 1000 }, (_, index) => smallObject(index));
const idleSeconds = 5;

/** A Subscription to 1,000 manifests, beside kubectl and a bare loop that write the same objects. */
export async function benchSync(rig: Rig): Promise<Row[]> {
  const root = join(rig.folder, "repos");
  const backend = gitHttpBackend(root);
  const traffic = { requests: 0 };
  const git = await startGitServer(root, (request, response) => {
    traffic.requests++;
    backend(request, response);
  });
  const repository = await Repository.create(join(root, "app"));
  const setValue = (value: string): Promise<string> =>
    repository.commit({ "c500.yaml": toYaml(smallObject(500, value)) });
  await repository.commit(
    Object.fromEntries(objects.map((object) => [`${object.metadata.name}.yaml`, toYaml(object)])),
  );
  await rig.bareApply(await rig.namespace(), objects); // Warms the API server, so that no contestant pays for that.

  const figures = await summarize(async () => {
    await setValue("first");
    const [bareNamespace, kubectlNamespace] = [await rig.namespace(), await rig.namespace()];
    const floor = await seconds(() => rig.bareApply(bareNamespace, objects));
    const kubectl = (): Promise<string> =>
      rig.kubectl(["apply", "--server-side", "-n", kubectlNamespace, "-f", repository.path]);
    const kubectlFirst = await seconds(kubectl);
    const ours = await subscribe(rig, `${git.url}/app`, setValue, traffic);
    return { floor, kubectlFirst, kubectlChange: await seconds(kubectl), ...ours };
  }, ["changeWrites", "idleRequests", "memory"]).finally(git.stop);

  const { floor, kubectlFirst, kubectlChange, first, change, changeWrites, repair, idleRequests, idleChecks, memory } =
    figures;
  return [
    { measure: "Bare apply loop, 1,000 objects", result: duration(floor) },
    {
      measure: "`kubectl apply --server-side`: first, then one file changed",
      result: `${duration(kubectlFirst)}, ${duration(kubectlChange)}`,
    },
    {
      measure: "First sync, from creating the Subscription to Ready",
      result: `${duration(first)}: ${times(kubectlFirst / first)} faster than kubectl, ${times(first / floor)} the bare loop`,
      target: "1.5× faster than kubectl",
      met: kubectlFirst / first >= 1.5,
    },
    {
      measure: "One changed file, from asking for a sync to the object stored",
      result: `${duration(change)}: ${times(kubectlChange / change)} faster than kubectl`,
      target: "10× faster",
      met: kubectlChange / change >= 10,
    },
    { measure: "Objects written for that change", result: `${changeWrites}`, target: "1", met: changeWrites === 1 },
    { measure: "A deleted object, until it is back", result: duration(repair), target: "1 s", met: repair < 1 },
    {
      measure: `Idle for ${idleSeconds} s, polling every second`,
      result: `${idleRequests} object requests, ${idleChecks} Git requests`,
      target: "no object request",
      met: idleRequests === 0,
    },
    { measure: "Controller's peak memory", result: `${Math.round(memory)} MiB` },
  ];
}

type Figures = Record<
  "first" | "change" | "changeWrites" | "repair" | "idleRequests" | "idleChecks" | "memory",
  number
>;

/** Each round has a new process with an empty cache. */
async function subscribe(
  rig: Rig,
  url: string,
  setValue: (value: string) => Promise<string>,
  traffic: { requests: number },
): Promise<Figures> {
  const { client } = rig.cluster;
  const namespace = await rig.namespace();
  const metadata = { namespace, name: "app" };
  const changed = { namespace, name: "c500" };
  const hub = await rig.run(
    "run",
    "--controllers",
    "subscription",
    "--watch-namespace",
    namespace,
    "--cache-dir",
    join(rig.folder, namespace),
  );
  await client.create(channels, { ...typeMeta(channels), metadata, spec: { type: "Git", pathname: url } });

  const isReady = ({ status }: Subscription): boolean => status?.conditions?.[0]?.status === "True";
  const spec = { channel: "app", placement: { local: true } };
  const first = await rig.secondsUntil(subscriptions, metadata, isReady, () =>
    client.create(subscriptions, { ...typeMeta(subscriptions), metadata, spec }),
  );

  const revision = await setValue("second");
  const beforeChange = await rig.objectRequests();
  const change = await rig.secondsUntil(
    configMaps,
    changed,
    ({ data }) => data?.value === "second",
    () =>
      client.patch(subscriptions, metadata, { metadata: { annotations: { [annotations.manualRefreshTime]: "now" } } }),
  );
  await until("the status", async () => (await client.get(subscriptions, metadata))?.status?.revision === revision);
  const changeWrites = (await rig.objectRequests()).writes - beforeChange.writes;

  const uid = (await client.get(configMaps, changed))?.metadata.uid;
  const repair = await rig.secondsUntil(
    configMaps,
    changed,
    (object) => object.metadata.uid !== uid,
    () => client.delete(configMaps, changed),
  );

  const requestsSoFar = traffic.requests;
  await client.patch(channels, metadata, { metadata: { annotations: { [annotations.schedule]: "1s" } } });
  await until("the first poll", () => traffic.requests > requestsSoFar + 1);
  const beforeIdle = { objects: (await rig.objectRequests()).all, git: traffic.requests };
  await setTimeout(idleSeconds * 1000);
  const idleChecks = traffic.requests - beforeIdle.git;
  const idleRequests = (await rig.objectRequests()).all - beforeIdle.objects;

  const memory = hub.peakMebibytes();
  await hub.stop();
  return { first, change, changeWrites, repair, idleRequests, idleChecks, memory };
}
