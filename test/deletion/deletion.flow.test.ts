import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { subscriptions } from "../../src/api/subscription.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { waitFor } from "../support/black-box.ts";
import { History } from "./history.ts";
import { startRig } from "./rig.ts";
import { routes } from "./routes.ts";

const seeds = (process.env.FLEETSYNC_SEEDS ?? "1").split(",").map(Number);
const rounds = Number(process.env.FLEETSYNC_ROUNDS ?? 1);
const cleanups = new Cleanups();
let rig;

beforeAll(async () => {
  const ofRoutes = routes.flatMap((_route, index) => [`route${index}`, `route${index}-doomed`]);
  rig = await startRig(cleanups, [...ofRoutes, ...seeds.map((seed) => `history${seed}`)]);
}, 300_000);
afterAll(cleanups.run);

describe("routes", () => {
  for (const [index, [title, run]] of routes.entries())
    test.concurrent(title, ({ onTestFinished }) => run(rig, `route${index}`, onTestFinished), 240_000);
});

test.each(seeds)(
  "in random history %i, no claim loses its UID without an approval that named it",
  async (seed) => {
    // Earlier Subscriptions would only slow the restores and the restarts.
    const { client } = rig.fleet.admin;
    await waitFor(async () => {
      const earlier = await client.list(subscriptions);
      for (const { metadata } of earlier) await client.delete(subscriptions, metadata, {}, "Orphan");
      expect(
        earlier.map(({ metadata, status }) => `${metadata.namespace}/${metadata.name}: ${status?.reason}`),
      ).toEqual([]);
    });
    const history = new History(rig, `history${seed}`);
    await history.play(seed, rounds);
    expect(history.approvedLosses).toBeGreaterThanOrEqual(4);
    expect(history.accidents, history.steps.join("; ")).toEqual([]);
  },
  rounds * 480_000,
);
