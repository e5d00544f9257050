import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { channels } from "../src/api/channel.ts";
import { annotations } from "../src/api/keys.ts";
import { typeMeta } from "../src/api/object.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { listenOnLoopback, loopback } from "../src/sandbox/network.ts";
import { packChart } from "../src/subscription/render/helm/archive.ts";
import { duration, mebibytes, type Row, rounds } from "./report.ts";
import { type Rig, type Running, seconds } from "./rig.ts";
import { isReady } from "./source.ts";

const indexBytes = 30_000_000;
/** The first chart is the one with the most versions, a twentieth of the index. */
const chartCount = 120;

/** One version as Bitnami's index lists it, in about 1.3 kB. */
function entryOf(name: string, version: string, digest: string): string {
  const images = ["", "-exporter", "-shell"].map(
    (suffix) =>
      `        - name: ${name}${suffix}\n          image: registry.example/apps/${name}${suffix}:${version}-debian-12-r3`,
  );
  return `  - annotations:
      category: Infrastructure
      images: |
${images.join("\n")}
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: ${version}
    created: "2024-05-21T14:03:11.482913705Z"
    dependencies:
    - name: common
      repository: oci://registry.example/charts
      tags:
      - common
      version: 2.x.x
    description: ${name}™ is a server that stands in for a real one here. Its description
      runs over several lines, as the descriptions in public indexes do, and names
      a trademark, so that the text is not all in one byte to the character.
    digest: ${digest}
    home: https://charts.example
    icon: https://charts.example/assets/stacks/${name}/img/${name}-stack-220x234.png
    keywords:
    - ${name}
    - infrastructure
    - server
    maintainers:
    - name: The maintainers of the example charts
      url: https://git.example/charts
    name: ${name}
    sources:
    - https://git.example/charts/tree/main/${name}
    urls:
    - ${name}-${version}.tgz
    version: ${version}
`;
}

function indexOf(latest: string, digest: string): Buffer {
  const entries = indexBytes / Buffer.byteLength(entryOf("chart-50", "1.10.10", digest));
  const parts = Array.from({ length: chartCount }, (_, chart) => {
    const name = `chart-${chart}`;
    const length = Math.ceil(chart === 0 ? entries / 20 : (entries * 0.95) / (chartCount - 1));
    const older = Array.from({ length }, (_, index) => `1.${Math.floor(index / 20)}.${index % 20}`);
    const unlike = (version: string): string =>
      createHash("sha256")
        .update(name + version)
        .digest("hex");
    return `  ${name}:\n${entryOf(name, latest, digest)}${older.map((each) => entryOf(name, each, unlike(each))).join("")}`;
  });
  return Buffer.from(`apiVersion: v1\nentries:\n${parts.join("")}generated: "2024-05-21T14:03:11Z"\n`);
}

/** Two Subscriptions of a Helm repository whose index changes: one names its chart, and one searches every chart. */
export async function benchChartIndex(rig: Rig): Promise<Row[]> {
  const archive = await packChart(
    new Map([
      ["Chart.yaml", Buffer.from("apiVersion: v2\nname: app\nversion: 1.0.0\n")],
      ["templates/a.yaml", Buffer.from("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n")],
    ]),
  );
  const digest = createHash("sha256").update(archive).digest("hex");
  let published = { etag: '"2.0.0"', index: indexOf("2.0.0", digest) };
  const server = createServer(({ url, headers }, response) => {
    if (url !== "/index.yaml") response.end(archive);
    else if (headers["if-none-match"] === published.etag) response.writeHead(304).end();
    else response.writeHead(200, { ETag: published.etag }).end(published.index);
  });
  const pathname = `http://${loopback}:${await listenOnLoopback(server)}`;
  const namespace = await rig.namespace();
  const { client } = rig.cluster;
  await client.create(channels, {
    ...typeMeta(channels),
    metadata: { namespace, name: "charts", annotations: { [annotations.schedule]: "2s" } },
    spec: { type: "HelmRepo", pathname },
  });
  const subscribe = (name: string, choice: Partial<Subscription["spec"]>): Promise<unknown> =>
    client.create(subscriptions, {
      ...typeMeta(subscriptions),
      metadata: { namespace, name },
      spec: {
        channel: "charts",
        placement: { local: true },
        packageOverrides: [{ packageName: "app", packageAlias: name }],
        ...choice,
      },
    });
  const untilBothHave = (version: string, action: () => Promise<unknown>): Promise<number> =>
    rig.secondsUntil(
      subscriptions,
      { namespace, count: 2 },
      (each) => isReady(each) && Boolean(each.status?.revision?.includes(`:${version}@`)),
      action,
    );

  const hub = await rig.hub(namespace);
  let stall = await longestStall(hub, () =>
    untilBothHave("2.0.0", async () => {
      await subscribe("named", { name: "chart-0" });
      await subscribe("by-keyword", { packageFilter: { labelSelector: { matchLabels: { "chart-7": "true" } } } });
    }),
  );
  for (let round = 1; round <= rounds; round++) {
    const version = `2.0.${round}`;
    const next = { etag: `"${version}"`, index: indexOf(version, digest) };
    const publish = async (): Promise<void> => {
      published = next;
    };
    stall = Math.max(stall, await longestStall(hub, () => untilBothHave(version, publish)));
  }
  const peak = hub.peakMebibytes();
  await hub.stop();
  server.close().closeAllConnections();

  const what = `a Helm index of ${Math.round(published.index.length / 1e6)} MB`;
  return [
    mebibytes(`Hub memory with ${what}, over ${rounds} changes to it`, peak, 300),
    { measure: "The hub's longest pause meanwhile", result: duration(stall), target: "under 1 s", met: stall < 1 },
  ];
}

/** The longest that the hub takes to answer a probe during `work`. A lease's renewal would wait as long. */
async function longestStall(hub: Running, work: () => Promise<unknown>): Promise<number> {
  let [longest, isDone] = [0, false];
  const probe = async (): Promise<void> => {
    for (; !isDone; await setTimeout(20))
      longest = Math.max(longest, await seconds(async () => (await fetch(`${hub.url}/healthz`)).text()));
  };
  const working = work().finally(() => {
    isDone = true;
  });
  await Promise.all([working, probe()]);
  return longest;
}
