import { configMaps } from "../src/api/builtin.ts";
import { mebibyte } from "../src/api/quantity.ts";
import { type Subscription, subscriptions } from "../src/api/subscription.ts";
import { duration, mebibytes, type Row, summarize } from "./report.ts";
import { type Rig, smallObject } from "./rig.ts";
import { type BenchSource, filesOf, isReady, startSource, subscribe } from "./source.ts";

const keysPerFile = 100;
const linesPerKey = 20;

/** What the hub holds for 50 MB of manifests, and for more than it accepts. */
export async function benchLargeManifests(rig: Rig): Promise<Row[]> {
  const source = await startSource(rig, filesOf("small", [smallObject(0)]));
  // Looking for deltas among these files would take Git longer than all the rest.
  await source.repository.git("config", "pack.window", "0");
  await source.repository.commit({ ...largeFiles("json", 50e6, asJson), ...largeFiles("yaml", 50e6, asYaml) });
  const json = await summarize(() => syncLarge(rig, source, "json"), ["memory"]);
  const yaml = await syncLarge(rig, source, "yaml");
  await source.repository.commit(largeFiles("excess", 270 * mebibyte, asJson));
  const excess = await refuseExcess(rig, source);
  await source.stop();
  return [
    mebibytes("Hub's peak memory for a first sync of 50 MB of JSON", json.memory, 350),
    mebibytes("The same of YAML, one run", yaml.memory, 350),
    { measure: "Time of those syncs", result: `${duration(json.time)}, ${duration(yaml.time)}` },
    { measure: "270 MiB of JSON, from creating the Subscription to its refusal", result: duration(excess.refusal) },
    mebibytes("Hub's peak memory for that", excess.memory, 1024),
    {
      measure: "Another Subscription of that repository: Ready, then one changed file",
      result: `${duration(excess.otherReady)}, ${duration(excess.otherChange)}`,
    },
  ];
}

async function syncLarge(rig: Rig, source: BenchSource, path: string): Promise<Record<"time" | "memory", number>> {
  const target = { namespace: await rig.namespace(), name: "app" };
  const hub = await rig.hub(target.namespace);
  await source.offer(target.namespace);
  const time = await rig.secondsUntil(subscriptions, target, isReady, () => subscribe(rig, target, path));
  const memory = hub.peakMebibytes();
  await hub.stop();
  return { time, memory };
}

const isRefused = ({ status }: Subscription): boolean => status?.conditions?.[0]?.reason === "LimitExceeded";

async function refuseExcess(rig: Rig, source: BenchSource) {
  const namespace = await rig.namespace();
  const [large, small] = [
    { namespace, name: "large" },
    { namespace, name: "small" },
  ];
  const hub = await rig.hub(namespace);
  await source.offer(namespace);
  const [refusal, otherReady] = await Promise.all([
    rig.secondsUntil(subscriptions, large, isRefused, () => subscribe(rig, large, "excess")),
    rig.secondsUntil(subscriptions, small, isReady, () => subscribe(rig, small, "small")),
  ]);
  await source.repository.commit(filesOf("small", [smallObject(0, "second")]));
  const otherChange = await rig.secondsUntil(
    configMaps,
    { namespace, name: "c0" },
    ({ data }) => data?.value === "second",
    () => source.announce(hub),
  );
  const memory = hub.peakMebibytes();
  await hub.stop();
  return { refusal, otherReady, otherChange, memory };
}

type Format = (name: string, data: Record<string, string[]>) => [file: string, text: string];

/** ConfigMaps of about 100 KB, a file each, whose values are lines of text that no other value has. */
function largeFiles(folder: string, bytes: number, format: Format): Record<string, string> {
  const files: Record<string, string> = {};
  for (let [index, total] = [0, 0]; total < bytes; index++) {
    const name = `${folder}-${index}`;
    const linesOf = (key: number): string[] =>
      Array.from({ length: linesPerKey }, (_, line) => `setting.${key}.${line} = "the value for ${name}"`);
    const data = Object.fromEntries(Array.from({ length: keysPerFile }, (_, key) => [`key${key}`, linesOf(key)]));
    const [file, text] = format(name, data);
    files[`${folder}/${file}`] = text;
    total += text.length;
  }
  return files;
}

const asJson: Format = (name, lines) => {
  const data = Object.fromEntries(Object.entries(lines).map(([key, each]) => [key, each.join("\n")]));
  return [`${name}.json`, JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data }, null, 2)];
};

const asYaml: Format = (name, lines) => {
  const data = Object.entries(lines).map(([key, each]) => `  ${key}: |-\n    ${each.join("\n    ")}\n`);
  return [`${name}.yaml`, `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${data.join("")}`];
};
