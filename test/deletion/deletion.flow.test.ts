import { afterAll, beforeAll, describe, test } from "vitest";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { startRig } from "./rig.ts";
import { routes } from "./routes.ts";

const cleanups = new Cleanups();
let rig;

beforeAll(async () => {
  const ofRoutes = routes.flatMap((_route, index) => [`route${index}`, `route${index}-doomed`]);
  rig = await startRig(cleanups, ofRoutes);
}, 300_000);
afterAll(cleanups.run);

describe("routes", () => {
  for (const [index, [title, run]] of routes.entries())
    test.concurrent(title, ({ onTestFinished }) => run(rig, `route${index}`, onTestFinished), 240_000);
});
