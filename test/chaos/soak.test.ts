import { randomBytes } from "node:crypto";
import { readdirSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { configMaps, secrets } from "../../src/api/builtin.ts";
import { bundleNamesIn, bundles, deliveries } from "../../src/api/delivery.ts";
import { endpointOf } from "../../src/controllers/registration/agent/hub-kubeconfig.ts";
import { bootstrapKubeconfig } from "../../src/runtime/bootstrap-kubeconfig.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { startGitServer } from "../../src/sandbox/git-server.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { Repository } from "../../src/sandbox/repository.ts";
import { eventually } from "../support/eventually.ts";
import { channel, configMap, deployment, subscription, yaml } from "../support/manifests.ts";
import { connect, startPlane } from "../support/plane.ts";
import { trendsOf } from "./growth.ts";
import { accept, Program } from "./program.ts";

const duration = Number(process.env.FLEETSYNC_SOAK_MINUTES ?? 20) * 60_000;
const commitEvery = 2000;
const sampleEvery = 10_000;
const objects = 50;
const namespace = "fleetsync-system";
const folders = ["local", "fleet"];
const nodeFlags = [
  // V8 goes on compiling for longer than the run lasts, and that code would hide a small leak in the heap.
  "--no-opt",
  "--no-sparkplug",
  "--no-lazy-feedback-allocation",
  "--expose-gc",
  "--import",
  fileURLToPath(new URL("collect-on-signal.js", import.meta.url)),
];

/** Each commit adds an object, removes the oldest, and changes a Deployment. No name is ever used again. */
const changesFor = (number) =>
  Object.fromEntries(
    folders.flatMap((folder) => [
      [`${folder}/${number}.yaml`, yaml(configMap(`${folder}-${number}`, { text: randomBytes(1024).toString("hex") }))],
      [`${folder}/${number - objects}.yaml`, null],
      [`${folder}/deployment.yaml`, yaml(deployment(folder, { image: `example/app:${number}` }))],
    ]),
  );

/** What `read` gives for each entry of a folder, less those that went meanwhile. */
const eachIn = (folder, read, options) =>
  readdirSync(folder, options).flatMap((name) => {
    try {
      return [read(join(folder, name))];
    } catch {
      return [];
    }
  });

async function measure(program, cacheFolder) {
  const rss = await program.metric("process_resident_memory_bytes");
  program.signal("SIGUSR2");
  await delay(200);
  const heap = await program.metric("nodejs_heap_size_used_bytes");
  const descriptors = eachIn(`/proc/${program.pid}/fd`, readlinkSync);
  const sockets = descriptors.filter((target) => target.startsWith("socket:")).length;
  const sizes = cacheFolder && eachIn(cacheFolder, (path) => statSync(path).size, { recursive: true });
  const cache = sizes && { cache: sizes.reduce((sum, size) => sum + size, 0) };
  return { rss, heap, sockets, files: descriptors.length - sockets, ...cache };
}

test("memory, sockets and disk stay flat under steady commits", { timeout: duration + 600_000 }, async () => {
  const cleanups = new Cleanups();
  onTestFinished(cleanups.run);
  const { path: folder, remove } = scratchFolder();
  const plane = await startPlane();
  const admin = connect(plane.kubeconfig);
  const git = await startGitServer(join(folder, "repos"));
  const [cache, bootstrap] = [join(folder, "cache"), join(folder, "bootstrap")];
  writeFileSync(bootstrap, (await bootstrapKubeconfig(admin, endpointOf(admin.access))).text);
  const program = (name, ...args) => new Program(name, folder, [...args, "--kubeconfig", plane.kubeconfig], nodeFlags);
  const hub = program("hub", "run", "--leader-elect", "--cache-dir", cache);
  const agent = program("agent", "agent", "--cluster-name", "east", "--bootstrap-kubeconfig", bootstrap);
  cleanups.add(remove, plane.stop, () => admin.close(), git.stop, hub.stop, agent.stop);
  await Promise.all([hub.start(), agent.start()]);
  await accept(admin, "east");

  const repository = await Repository.create(join(git.root, "soak"));
  let number = 0;
  while (number < objects) repository.write(changesFor(++number));
  await repository.commit({});
  const subscribed = yaml(
    channel("soak", `${git.url}/soak`, { annotations: { "fleetsync.io/schedule": "1s" } }),
    subscription("local", "soak", { path: "local" }),
    subscription("fleet", "soak", { path: "fleet", spec: { placement: { clusterSelector: {} } } }),
  );
  await kubectlFor(plane.tools.kubectl, plane.kubeconfig)(["apply", "-n", namespace, "-f", "-"], subscribed);
  const delivered = () =>
    eventually(async () => {
      for (const each of folders) {
        const get = (which) => admin.client.get(configMaps, { namespace, name: `${each}-${which}` });
        expect(await get(number)).toBeDefined();
        expect(await get(number - objects)).toBeUndefined();
      }
    }, 120_000);
  await delivered();

  const namesOf = async (resource, selection) =>
    (await admin.client.list(resource, { ...selection, metadataOnly: true })).map(({ metadata }) => metadata.name);
  const storedByAgent = async () =>
    (await namesOf(secrets, { namespace: "open-cluster-management-agent" })).flatMap(
      (name) => /^fleetsync-bundle-(.*)/.exec(name)?.[1] ?? [],
    );

  const samples = { hub: [], agent: [] };
  const startedAt = Date.now();
  while (Date.now() < startedAt + duration) {
    await Promise.all([delay(commitEvery), repository.commit(changesFor(++number)).then(delivered)]);
    if (Date.now() < startedAt + samples.hub.length * sampleEvery) continue;
    samples.hub.push({ ...(await measure(hub, cache)), bundles: (await namesOf(bundles)).length });
    samples.agent.push({ ...(await measure(agent)), bundles: (await storedByAgent()).length });
  }

  const trends = Object.entries(samples).flatMap(([name, taken]) =>
    trendsOf(taken).map((trend) => ({ ...trend, measure: `${name} ${trend.measure}` })),
  );
  const rows = trends.map(({ measure, quarters }) => `| ${measure} | ${quarters.join(" | ")} |`);
  console.log([`${number - objects} commits and ${samples.hub.length} samples, by quarter:`, ...rows].join("\n"));
  expect(trends.filter(({ grows }) => grows)).toEqual([]);
  expect(await admin.client.list(configMaps, { namespace })).toHaveLength(objects * folders.length);
  await eventually(
    async () => {
      const [{ spec }] = await admin.client.list(deliveries, { namespace: "east" });
      const needed = bundleNamesIn(spec).sort();
      expect({ hub: await namesOf(bundles), agent: await storedByAgent() }).toEqual({ hub: needed, agent: needed });
    },
    90_000,
    1000,
  );
});
