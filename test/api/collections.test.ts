import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { WeakValues } from "../../src/api/collections.ts";
import { eventually } from "../support/eventually.ts";

test("WeakValues keeps only what something else holds", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  setFlagsFromString("--no-expose-gc");
  const values = new WeakValues();
  const held = {};
  values.set("replaced", {});
  values.set("replaced", held);
  values.set("loose", {});
  await eventually(() => {
    collectGarbage();
    expect(values.get("loose") === undefined).toBe(true);
  });
  await new Promise(setImmediate);
  expect(values.get("replaced")).toBe(held);
});
