import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { toYaml } from "../src/manifest/print.ts";
import { atMost, duration, medianOf, type Row } from "./report.ts";
import { executable, type Rig, seconds, smallObject } from "./rig.ts";

const runs = 11;

/** The commands that need no cluster, beside Node with nothing to do. */
export async function benchStartUp({ folder }: Rig): Promise<Row[]> {
  const file = join(folder, "one.yaml");
  writeFileSync(file, toYaml(smallObject(0)));
  const commands = [
    ["-e", ""],
    [executable, "--help"],
    [executable, "render", file],
  ];
  const results = commands.map((): number[] => []);
  for (let run = 0; run < runs; run++)
    for (const [index, args] of commands.entries())
      results[index]?.push(await seconds(() => promisify(execFile)(process.execPath, args)));
  const [bare = 0, help = 0, render = 0] = results.map(medianOf);
  return [
    { measure: "Starting bare Node", result: duration(bare) },
    atMost("`--help`", help, bare, "bare Node", 5),
    atMost("`render` of one file", render, bare, "bare Node", 5),
  ];
}
