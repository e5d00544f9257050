import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { refKey } from "../../src/api/object.ts";
import { Inventory } from "../../src/apply/inventory/inventory.ts";
import { loadManifests } from "../../src/manifest/load.ts";
import { connect } from "../support/plane.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const entry = (index) => ({
  group: "apps",
  kind: "Deployment",
  namespace: "some-namespace",
  name: `object-${index}`,
  version: "v1",
  uid: crypto.randomUUID(),
});

function opener(owner = { kind: "Subscription", namespace: world.unique(), name: "app" }) {
  const cluster = connect(world.api.kubeconfig);
  onTestFinished(() => cluster.close());
  return () => Inventory.load(cluster.client, owner);
}

test("50,000 entries come back whole, and changing one writes one chunk", async () => {
  const open = opener();
  const written = await open();
  for (let index = 0; index < 50_000; index++) written.set(entry(index));
  written.record({ revision: "r1" });
  await written.save();

  const read = await open();
  expect([read.size, read.checkpoint]).toEqual([50_000, { revision: "r1" }]);
  expect([...read.entries()].every(([key, { uid }]) => written.get(key).uid === uid)).toBe(true);

  world.api.reset();
  read.set(entry(31_000));
  read.set(read.get(refKey(entry(5))));
  await read.save();
  expect(world.api.writes()).toHaveLength(1);
  await read.discard();
  expect((await open()).isStored).toBe(false);
});

test("a writer that has been overtaken fails, rather than overwriting", async () => {
  const open = opener();
  const [first, second] = [await open(), await open()];
  first.set(entry(1));
  second.set(entry(2));
  await first.save();
  await expect(second.save()).rejects.toMatchObject({ status: 409 });
  expect(second.outdated).toBe(true);
  expect([...(await open()).entries()].map(([, { name }]) => name)).toEqual(["object-1"]);
});

test("format 1 opens whole, and a later format is refused rather than misread", async () => {
  const stored = loadManifests(readFileSync(new URL("inventory-format-1.yaml", import.meta.url)), "").manifests.map(
    ({ object }) => object,
  );
  await world.apply(stored);
  const open = opener(stored[0].spec.owner);
  const inventory = await open();
  expect([...inventory.entries()].map(([, each]) => each)).toEqual(stored.flatMap(({ spec }) => spec.entries));
  expect(inventory.checkpoint).toEqual(stored[0].spec.checkpoint);

  await world.kubectl("patch", "inventory", stored[1].metadata.name, "--type=merge", "-p", '{"spec":{"format":999}}');
  await expect(open()).rejects.toThrow("upgrade fleetsync");
});
