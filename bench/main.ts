import { availableParallelism, cpus, loadavg } from "node:os";
import { join } from "node:path";
import { withProgress } from "../src/cli/terminal.ts";
import { scratchFolder } from "../src/sandbox/process.ts";
import { ensureTools, type Tools } from "../src/sandbox/tools.ts";
import { benchDay, benchSmallDay } from "./day.ts";
import { benchDelivery } from "./delivery.ts";
import { benchFleet } from "./fleet.ts";
import { benchKinds } from "./kinds.ts";
import { benchLargeManifests } from "./large-manifests.ts";
import { benchMany } from "./many.ts";
import { markdown, type Row, rounds } from "./report.ts";
import { Rig } from "./rig.ts";
import { benchSources } from "./sources.ts";
import { benchStartUp } from "./start-up.ts";
import { benchStorage } from "./storage.ts";
import { benchSync } from "./sync.ts";
import { benchWork } from "./work.ts";

const benchmarks: Record<string, (rig: Rig, tools: Tools) => Promise<Row[]>> = {
  "start-up": benchStartUp,
  sync: benchSync,
  kinds: benchKinds,
  many: benchMany,
  sources: benchSources,
  fleet: (rig) => benchFleet(rig, 1000),
  "large-manifests": benchLargeManifests,
  storage: benchStorage,
  delivery: benchDelivery,
  work: benchWork,
  day: benchDay,
  "small-day": benchSmallDay,
  "large-fleet": (rig) => benchFleet(rig, 3500),
};

const onlyByName = ["small-day", "large-fleet"];
const chosen =
  process.argv.length > 2
    ? process.argv.slice(2)
    : Object.keys(benchmarks).filter((name) => !onlyByName.includes(name));
const load = loadavg()[0]?.toFixed(1);
const tools = await ensureTools(withProgress);
const scratch = scratchFolder();
const rows: Row[] = [];
for (const name of chosen) {
  const benchmark = benchmarks[name];
  if (!benchmark) throw new Error(`there is no benchmark "${name}"; choose from ${Object.keys(benchmarks).join(", ")}`);
  console.error(`Benchmark: ${name}`);
  const rig = await Rig.start(tools, join(scratch.path, name));
  try {
    await rig.command("install");
    rows.push(...(await benchmark(rig, tools)));
  } finally {
    await rig.stop();
  }
}
await scratch.remove();

console.log(
  `\n${availableParallelism()} cores of ${cpus()[0]?.model}, load ${load} at the start, Node ${process.version}; medians of ${rounds}\n`,
);
console.log(markdown(rows));
