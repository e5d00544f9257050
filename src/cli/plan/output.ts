import type { TopologyEffect } from "../../controllers/topology/plan/effect.ts";
import { hasChanges, hasErrors, type Plan } from "../../subscription/plan/plan.ts";
import { printObject } from "../output.ts";
import { print, printInColour } from "../terminal.ts";
import { withoutObjects } from "../topology/effects.ts";
import { effectLines } from "../topology/text.ts";
import { markdownOf } from "./markdown.ts";
import { hasDetails, headlineOf, summaryLines, totalsOf } from "./summary.ts";
import { headingOf, linesOf, type PlanLine, type Section } from "./text.ts";

export type PlanFormat = "json" | "yaml" | "markdown";

export interface Report {
  readonly plans: readonly Plan[];
  readonly topology?: readonly TopologyEffect[];
  /** About the plan as a whole, such as what it could not know. */
  readonly notes?: readonly string[];
}

/** Returns the exit status: 0 for no change, 1 for changes, 2 for errors. */
export function printReport(report: Report, format: PlanFormat | undefined): number {
  const { plans, topology = [], notes } = report;
  const data = { plans, topology: topology.map(withoutObjects), notes };
  if (format === "json" || format === "yaml") printObject(data, format);
  else if (format === "markdown") print(markdownOf(headlineOf(plans), summaryLines(plans, notes), sectionsOf(report)));
  else printText(headlineOf(plans), summaryLines(plans, notes), sectionsOf(report));
  return plans.some(hasErrors) || topology.some(({ problem }) => problem) ? 2 : Number(plans.some(hasChanges));
}

/** Of several Subscriptions, those that nothing happens to are left to the summary. */
function sectionsOf({ plans, topology = [] }: Report): Section[] {
  const sections: Section[] = plans
    .filter((plan) => hasDetails(plan) || (plans.length === 1 && !plan.alreadyFailing))
    .map((plan) => ({ heading: headingOf(plan), totals: totalsOf([plan]), lines: linesOf(plan) }));
  const lines = topology.flatMap((effect) => effectLines(effect)).map((text) => ({ text }));
  return topology.length > 0 ? [...sections, { heading: "Cluster topologies", lines }] : sections;
}

function printText(headline: string, summary: readonly PlanLine[], sections: readonly Section[]): void {
  printSection({ heading: headline, lines: summary });
  for (const section of sections) {
    print();
    printSection(section);
  }
  // Again, as a terminal shows the end of a long plan.
  if (sections.length > 0) print(`\n${headline}`);
}

export function printSection({ heading, lines }: Section): void {
  print(heading);
  for (const { text, colour } of lines) {
    if (colour) printInColour(colour, `  ${text}`);
    else print(`  ${text}`);
  }
}
