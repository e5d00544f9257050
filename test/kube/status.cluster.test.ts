import { beforeAll, expect, test } from "vitest";
import { typeMeta } from "../../src/api/object.ts";
import { subscriptions } from "../../src/api/subscription.ts";
import { updateStatus, writeStatus } from "../../src/kube/status.ts";
import { useWorld } from "../support/world.ts";

const world = useWorld();
const resource = subscriptions;
const ready = { type: "Ready", status: "False", reason: "Paused", message: "paused" };

/** Not one of the world's, whose hub would write statuses too. */
const namespace = `unserved-${world.prefix}`;
beforeAll(() => world.kubectl("create", "namespace", namespace));

function create(name = world.unique()) {
  const metadata = { name, namespace };
  return world.admin.client.create(resource, { ...typeMeta(resource), metadata, spec: { channel: "none/none" } });
}

test("an update keeps other fields and conditions, and a repeat sends nothing", async () => {
  const first = await updateStatus(world.admin, { resource }, await create(), {
    fields: { message: "kept" },
    conditions: [{ ...ready, type: "Healthy" }],
  });
  const cached = [];
  const target = { resource, cache: { assume: (stored) => cached.push(stored) } };
  const second = await updateStatus(world.admin, target, first, { conditions: [ready] });
  expect(second.status).toMatchObject({ message: "kept", conditions: [{ type: "Healthy" }, ready] });
  expect(await updateStatus(world.admin, target, second, { conditions: [ready] })).toBe(second);
  expect(cached).toEqual([second]);
});

test.each([false, true])("with replace %s, a stale object conflicts unless any version will do", async (replace) => {
  const { client } = world.admin;
  const stale = await create();
  await writeStatus(client, { resource }, stale, { message: "old" });
  await expect(writeStatus(client, { resource, replace }, stale, {})).rejects.toMatchObject({ status: 409 });

  const target = { resource, replace, anyVersion: true };
  const { status } = await writeStatus(client, target, stale, { reason: "new" });
  expect(status).toEqual(replace ? { reason: "new" } : { message: "old", reason: "new" });
});

test("an object that is gone is an error only if it must exist", async () => {
  const gone = await create();
  await world.admin.client.delete(resource, gone.metadata);
  const update = (mustExist) => updateStatus(world.admin, { resource }, gone, { conditions: [ready], mustExist });
  expect(await update(false)).toBe(gone);
  await expect(update(true)).rejects.toMatchObject({ status: 404 });
});

test("a replacement never lands on another object of the same name", async () => {
  const { client } = world.admin;
  const deleted = await create();
  await client.delete(resource, deleted.metadata);
  await create(deleted.metadata.name);
  const target = { resource, replace: true, anyVersion: true };
  await expect(writeStatus(client, target, deleted, { reason: "new" })).rejects.toMatchObject({ status: 422 });
});
