import { createHash } from "node:crypto";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { configMaps } from "../../src/api/builtin.ts";
import { bundles } from "../../src/api/delivery.ts";
import { eventually } from "../support/eventually.ts";
import { configMap } from "../support/manifests.ts";
import { activities } from "./activities.ts";
import { Audit } from "./audit.ts";
import { bundleKey, bundlesNamedAt, deliveryKey, storedBundleKey, unusedBundles } from "./bundles.ts";
import { faults } from "./faults.ts";
import { trendsOf } from "./growth.ts";
import { despiteFaults, home, Rig } from "./rig.ts";

const shortRun = [
  "leader-killed",
  "agent-killed",
  "server-errors",
  "pack-cut",
  "delivery-deleted",
  "bundle-deleted",
  "second-hub",
];
const { FLEETSYNC_FAULTS: asked, FLEETSYNC_SEEDS: seeds = "1" } = process.env;
const chosen = asked === "all" ? Object.keys(faults) : (asked?.split(",") ?? shortRun);
const unknown = chosen.find((name) => !Object.hasOwn(faults, name));
if (unknown !== undefined)
  throw new Error(`FLEETSYNC_FAULTS: "${unknown}" is none of ${Object.keys(faults).join(", ")}`);

const rounds = seeds.split(",").flatMap((seed) => chosen.map((fault) => [fault, seed]));
const logFolder = "build/chaos-logs";
const longest = 900_000;
/** About as many writes as one turn of every activity makes, so that a fault can land on any step. */
const writesPerRound = 200;

function seeded(seed) {
  let draws = 0;
  return () => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
}

const rig = new Rig();
let audit;
let turns;
let isAtRest = true;

beforeAll(async () => {
  await rig.start();
  audit = new Audit(rig);
  turns = Object.values(activities).map((activity) => activity(rig, audit));
}, longest);
afterAll(rig.stop);

beforeEach(({ skip, onTestFailed }) => {
  if (!isAtRest) skip("an earlier round did not converge");
  onTestFailed(() => {
    rig.keepLogs(logFolder);
    console.error(`The logs are in ${logFolder}`);
  });
});

test.each(rounds)("%s, seed %s", { timeout: longest }, async (fault, seed) => {
  const random = seeded(`${fault} ${seed}`);
  const { writes } = rig.hub.etcdWatcher;
  const moment = writes.length + 1 + random() * writesPerRound;
  let isOver = false;
  const injectFault = async () => {
    await despiteFaults(() => expect(writes.length).toBeGreaterThan(moment));
    await faults[fault](rig, random);
  };
  // No activity rests before the fault is over, so it finds every one of them under way.
  const keepBusy = async (activity) => {
    while (!isOver) await activity.next();
  };
  isAtRest = false;
  await Promise.all([injectFault().finally(() => (isOver = true)), ...turns.map(keepBusy)]);
  isAtRest = true;
  expect(await audit.violations(120_000)).toEqual([]);
});

/** Not among the others, which injectFault at any moment: a restore also undoes what the activities did by hand. */
test("hub-restored", { timeout: longest }, async () => {
  const { hub } = rig;
  const takeTurn = async () =>
    (await Promise.all(turns.slice(0, 2).map((each) => each.next()))).map(({ value }) => value);
  isAtRest = false;
  expect(await audit.violations(120_000)).toEqual([]);
  const forget = audit.markHub();
  const snapshot = await hub.snapshot();
  await hub.etcdWatcher.start();
  const results = await takeTurn();
  expect(await audit.violations(120_000)).toEqual([]);

  await hub.restore(snapshot);
  forget();
  await hub.etcdWatcher.start();
  await Promise.all(results.map((isDelivered) => isDelivered()));
  await takeTurn();
  isAtRest = true;
  expect(await audit.violations(120_000)).toEqual([]);
});

test("the hub collects the Bundles that earlier turns have left, and no others", async () => {
  const { etcdWatcher } = rig.hub;
  const unused = async () => unusedBundles(await etcdWatcher.keys(), bundleKey, bundlesNamedAt(etcdWatcher));
  await eventually(async () => expect(await unused()).toEqual([]), 90_000, 500);
  expect(await audit.violations(120_000)).toEqual([]);
  const kept = (await etcdWatcher.keys()).filter((key) => key.startsWith(bundleKey));
  expect(kept.sort()).toEqual(Array.from(bundlesNamedAt(etcdWatcher), (name) => bundleKey + name).sort());
});

test("the audit notices each kind of damage", async () => {
  const { client } = rig.hub.admin;
  const kept = { namespace: home, name: "sync-kept-0" };
  await client.delete(configMaps, kept);
  await despiteFaults(async () => expect(await client.get(configMaps, kept)).toBeDefined());
  await rig.apply(configMap("sync-t0-0", {}, { namespace: home }), {
    apiVersion: "tower.ansible.com/v1alpha1",
    kind: "AnsibleJob",
    metadata: { namespace: home, name: "again" },
    spec: { job_template_name: "before-rollout-1." },
  });
  const [east] = rig.clusters;
  const delivered = { namespace: home, name: "rollout-kept-0" };
  await east.admin.client.delete(configMaps, delivered);
  const [bundle] = bundlesNamedAt(rig.hub.etcdWatcher);
  await client.delete(bundles, { name: bundle });
  await despiteFaults(async () => {
    expect(await east.admin.client.get(configMaps, delivered)).toBeDefined();
    expect(await client.get(bundles, { name: bundle })).toBeDefined();
  });
  await Promise.all(rig.agents.map((agent) => agent.stop()));
  await rig.apply(
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace: "open-cluster-management-agent", name: "fleetsync-bundle-stale" },
    },
    {
      apiVersion: "work.open-cluster-management.io/v1",
      kind: "ManifestWork",
      metadata: { namespace: "default", name: "stray", labels: { "fleetsync.io/shipment": "true" } },
      spec: { workload: { manifests: [configMap("stray")] } },
    },
  );
  audit.expectHooks("forgotten");
  audit.expectOrder(["tower.ansible.com/", "after-rollout-1."], ["tower.ansible.com/", "before-rollout-1."]);
  audit.expectOrder([`${deliveryKey}west/`], [`${deliveryKey}east/`]);
  expect(await audit.violations(3000)).toEqual([
    `orphan on west: configmaps/${home}/sync-t0-0`,
    `orphan on west: ${storedBundleKey}stale`,
    `deleted on east: configmaps/${home}/rollout-kept-0`,
    `deleted on west: configmaps/${home}/sync-kept-0`,
    `deleted while in use: ${bundleKey}${bundle}`,
    "sent as a work: work.open-cluster-management.io/manifestworks/default/stray",
    `new UID on east: ConfigMap rollout-kept-0 in ${home}`,
    `new UID on west: ConfigMap sync-kept-0 in ${home}`,
    "the hook before-rollout-1. ran 2 times",
    "the hook forgotten ran 0 times",
    "early or missing: tower.ansible.com/ before-rollout-1.",
    `early or missing: ${deliveryKey}east/`,
    "east has exited",
    "west has exited",
  ]);
});

test("the soak's judge tells a leak from warming up and from packs that are merged", () => {
  const growing = (sampleAt) =>
    trendsOf(Array.from({ length: 120 }, (_, index) => sampleAt(index))).flatMap((each) =>
      each.grows ? each.measure : [],
    );
  expect(
    growing((index) => ({ rss: Math.min(index, 25) * 4e6, cache: (index % 7) * 1e5, bundles: 40 + (index % 5) })),
  ).toEqual([]);
  const leaking = (index) => ({
    rss: index * 3e5,
    heap: index * 5e4,
    sockets: index / 10,
    cache: index * 2000,
    bundles: index,
  });
  expect(growing(leaking)).toEqual(["RSS, MiB", "heap, MiB", "sockets", "cache, KiB", "Bundles"]);
});
