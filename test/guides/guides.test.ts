import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { executable } from "../support/cli.ts";
import { findTools } from "../support/plane.ts";
import { firstMissing, paste, stepsOf } from "./guide.ts";

const docs = fileURLToPath(new URL("../../docs", import.meta.url));
const guides = readdirSync(join(docs, "guides")).map((name) => `guides/${name}`);
/** Reference pages that open with an example to paste. */
const examples = ["fleet.md", "rollouts.md", "ownership.md", "cluster-class.md"];
const timeout = 600_000;
const home = scratchFolder();
/** The lines that the sandbox tells its user to run. */
const preamble = [];
let env;
let sandbox;

const run = (blocks) => paste(preamble.join("\n"), blocks, { env, cwd: home.path, timeout });

/** What one guide could leave in the way of another. */
async function stateOfHub() {
  const listing = "kubectl get -A appsub,mcu,clusterimagesets,managedclusters -o custom-columns=:kind,:metadata.name";
  const labels = "kubectl get managedclusters -o jsonpath='{.items[*].metadata.labels}'";
  const { status, outputs } = await run([listing, labels]);
  expect(status, outputs.join("")).toBe(0);
  return outputs;
}

beforeAll(async () => {
  // A new user's: no kubeconfig, no Git identity and no other sandbox.
  const { PATH, GOGC } = process.env;
  env = { PATH, GOGC, HOME: home.path, FLEETSYNC_TOOLS: dirname((await findTools()).etcd) };
  const up = ["sandbox", "up", "--clusters", "3", "--foreground"];
  sandbox = spawn(process.execPath, [executable, ...up], { env, stdio: ["ignore", "pipe", "inherit"] });
  for await (const line of createInterface(sandbox.stdout)) {
    if (/^ +(export|alias) /.test(line) && preamble.push(line) === 2) break;
  }
  sandbox.stdout.resume();
  expect(preamble).toHaveLength(2);
}, timeout);

afterAll(async () => {
  if (sandbox?.kill()) await once(sandbox, "close");
  await home.remove();
});

/** It replaces the hub's etcd, so a failure half way through would take every later guide with it. */
const isLast = (name) => Number(name === "guides/recover.md");
const pages = [...guides, ...examples].toSorted((a, b) => isLast(a) - isLast(b));

test.each(pages)("%s", { timeout: timeout + 60_000 }, async (name) => {
  const steps = stepsOf(readFileSync(join(docs, name), "utf8"));
  expect(steps.flatMap(({ promised }) => promised)).not.toEqual([]);

  const before = await stateOfHub();
  const { status, outputs } = await run(steps.map(({ commands }) => commands));
  const transcript = outputs.map((output, index) => `${steps[index].commands}\n${output}`);
  expect(status, transcript.at(-1)).toBe(0);
  for (const [index, { promised }] of steps.entries())
    expect(firstMissing(promised, outputs[index]), transcript[index]).toBeUndefined();

  await expect.poll(stateOfHub, { timeout: 60_000, interval: 500 }).toEqual(before);
});
