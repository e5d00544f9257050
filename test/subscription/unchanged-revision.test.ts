import { expect, test } from "vitest";
import { contentOf } from "../../src/subscription/render/content.ts";
import { parseSource, sourceOf } from "../../src/subscription/source/rendered-revision.ts";
import {
  advanceIfReported,
  advanceIfUnchanged,
  appliedRevisionOf,
  restoreLastGood,
} from "../../src/subscription/unchanged-revision.ts";
import { configMap } from "../support/manifests.ts";

const values = { stored: "same", later: "same", changed: "other" };
const rendered = (revision) => ({
  revision,
  source: sourceOf(revision, { path: "app" }),
  rendering: { manifests: [{ object: configMap("a", { key: values[revision] }) }] },
});

/** A hub that has just loaded the inventory, which was stored at the revision `stored`. */
function restarted(status, changes = {}) {
  const { source, rendering } = rendered("stored");
  const checkpoint = { revision: "stored", source, change: { content: contentOf(rendering.manifests) }, ...changes };
  const recordLazily = (more) => Object.assign(inventory, { checkpoint: { ...checkpoint, ...more } });
  const inventory = { checkpoint, savedCheckpoint: checkpoint, recordLazily };
  const tracker = { restore: async (text) => rendered(parseSource(text).revision) };
  return { inventory, runtime: { subscription: { status }, tracker } };
}

test.each([
  ["has the same objects", { revision: "later", sameObjectsAs: "stored" }, "later"],
  ["has other objects, whatever the status says", { revision: "changed", sameObjectsAs: "stored" }, "stored"],
  ["is about another inventory", { revision: "later", sameObjectsAs: "older" }, "stored"],
  ["is older than the inventory", { revision: "later" }, "stored"],
])("the revision in force, when the status' %s", async (_name, status, expected) => {
  const { inventory, runtime } = restarted(status);
  expect((await restoreLastGood(inventory.checkpoint, runtime)).revision).toBe(expected);
  advanceIfReported(inventory, runtime, rendered(status.revision));
  expect(inventory.checkpoint).toMatchObject({ revision: expected, source: rendered(expected).source });
});

test("a revision that has been partly applied since comes before the status'", async () => {
  const status = { revision: "later", sameObjectsAs: "stored" };
  const { inventory, runtime } = restarted(status, { source: rendered("changed").source });
  expect((await restoreLastGood(inventory.checkpoint, runtime)).revision).toBe("changed");
});

test("the status keeps its revision over a restart, until the Subscription returns to the stored one", () => {
  const status = { revision: "later", sameObjectsAs: "stored" };
  const { inventory, runtime } = restarted(status);
  expect(appliedRevisionOf(inventory, runtime)).toEqual(status);
  expect(appliedRevisionOf(inventory, { ...runtime, enforced: rendered("stored") })).toEqual({ revision: "stored" });
});

test.each([
  ["True", "later", "later"],
  ["True", "changed", "stored"],
  ["False", "later", "stored"],
])("with Ready %s, the revision %s leaves %s as the applied one before any write", (ready, revision, expected) => {
  const status = { observedGeneration: 1, revision: "stored", conditions: [{ type: "Ready", status: ready }] };
  const { inventory, runtime } = restarted(status);
  advanceIfUnchanged(inventory, { ...runtime, enforced: rendered(revision) });
  expect(inventory.checkpoint.revision).toBe(expected);
});
