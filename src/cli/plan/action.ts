import { statSync } from "node:fs";
import { toJson } from "../../api/json.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { TopologyEffect } from "../../controllers/topology/plan/effect.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { toYaml } from "../../manifest/print.ts";
import { hasChanges, hasErrors, type LocalWrites } from "../../subscription/plan/plan.ts";
import { type PlannerOptions, planSubscriptions } from "../../subscription/plan/planner.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { print, printInColour } from "../terminal.ts";
import { topologyEffects, withoutObjects } from "../topology/effects.ts";
import { effectLines } from "../topology/text.ts";
import { markdownOf, type Section } from "./markdown.ts";
import { headingOf, linesOf, summaryOf } from "./text.ts";

interface Flags extends ClusterFlags, Omit<PlannerOptions, "subscription" | "namespace"> {
  output?: "json" | "yaml" | "markdown";
}

export function planCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.dir !== undefined && !statSync(flags.dir, { throwIfNoEntry: false })?.isDirectory())
    throw new Problem("InvalidFlag", `--dir "${flags.dir}" is not a folder; give the root of the repository`);
  if (flags.ref === "") throw new Problem("InvalidFlag", "--ref is empty; give a branch, tag or commit");
  return withCluster(flags, async (cluster, namespace) => {
    const writes: LocalWrites[] = [];
    const subscription = name && fullName(parseFullName(name, namespace));
    const plans = await planSubscriptions(cluster, {
      ...flags,
      subscription,
      onLocalWrites: (_key, each) => writes.push(each),
    });
    const topology = await effectsOnTopologies(cluster, writes);
    const sections: Section[] = plans.map((plan) => ({ heading: headingOf(plan), lines: linesOf(plan) }));
    if (topology.length > 0)
      sections.push({
        heading: "Cluster topologies",
        lines: topology.flatMap((effect) => effectLines(effect)).map((text) => ({ text })),
      });

    const result = { plans, topology: topology.map(withoutObjects) };
    if (flags.output === "json") process.stdout.write(`${toJson(result, 2)}\n`);
    else if (flags.output === "yaml") process.stdout.write(toYaml(result));
    else if (flags.output === "markdown") print(markdownOf(summaryOf(plans), sections));
    else printText(summaryOf(plans), sections);
    const hasFailure = plans.some(hasErrors) || topology.some(({ problem }) => problem);
    process.exitCode = hasFailure ? 2 : Number(plans.some(hasChanges));
  });
}

function effectsOnTopologies(cluster: Cluster, writes: readonly LocalWrites[]): Promise<TopologyEffect[]> {
  return topologyEffects(
    cluster,
    writes.flatMap(({ changed }) => changed),
    writes.flatMap(({ removed }) => removed),
  );
}

function printText(summary: string, sections: readonly Section[]): void {
  for (const { heading, lines } of sections) {
    print(heading);
    for (const { text, colour } of lines) {
      if (colour) printInColour(colour, `  ${text}`);
      else print(`  ${text}`);
    }
    print();
  }
  print(summary);
}
