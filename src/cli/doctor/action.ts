import { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject } from "../output.ts";
import { type Colour, print, printInColour } from "../terminal.ts";
import { checkAgents } from "./agents.ts";
import { checkChannels } from "./channels.ts";
import { checkDelivery } from "./delivery.ts";
import type { Check, Diagnosis } from "./diagnosis.ts";
import { checkHub, checkOcmControllers } from "./hub.ts";
import { checkAdmission, checkCrds } from "./installation.ts";
import { checkNotifiers } from "./notifiers.ts";
import { checkRights } from "./rights.ts";
import { checkSets } from "./sets.ts";

const checks: Record<string, Check> = {
  CRDs: checkCrds,
  Policies: checkAdmission,
  Rights: checkRights,
  Hub: checkHub,
  Channels: checkChannels,
  Sets: checkSets,
  Notifiers: checkNotifiers,
  Agents: checkAgents,
  Delivery: checkDelivery,
  OCM: checkOcmControllers,
};

const colours: Record<Diagnosis["state"], Colour> = { ok: "green", skipped: "gray", warning: "yellow", problem: "red" };
const severity: readonly Diagnosis["state"][] = ["problem", "warning", "skipped", "ok"];
const shownPerCheck = 10;

export async function doctorCommand(flags: ClusterFlags & { output?: OutputFormat }): Promise<void> {
  await withCluster(flags, async (cluster) => {
    const all: ({ check: string } & Diagnosis)[] = [];
    for (const [name, check] of Object.entries(checks)) {
      const found = await diagnose(cluster, check);
      for (const diagnosis of found) all.push({ check: name, ...diagnosis });
      if (!flags.output) show(name, found);
    }
    if (flags.output) printObject(all, flags.output);
    const problems = all.filter(({ state }) => state === "problem").length;
    if (problems > 0) throw new Problem("Unhealthy", `${count(problems, "problem")} found`);
  });
}

async function diagnose(cluster: Cluster, check: Check): Promise<Diagnosis[]> {
  try {
    return await check(cluster);
  } catch (error) {
    if (hasStatus(error, 403)) return [{ state: "skipped", message: error.message }];
    if (hasStatus(error, 404)) return [{ state: "skipped", message: "its CRDs are missing" }];
    throw error;
  }
}

function show(name: string, found: readonly Diagnosis[]): void {
  const indent = " ".repeat(19);
  const worstFirst = found.toSorted((a, b) => severity.indexOf(a.state) - severity.indexOf(b.state));
  for (const diagnosis of worstFirst.slice(0, shownPerCheck)) {
    const { state, message } = diagnosis;
    printInColour(colours[state], `${state.padEnd(9)}${name.padEnd(10)}${message.replace(/\s+/g, " ")}`);
    if ("fix" in diagnosis) print(`${indent}fix: ${diagnosis.fix}`);
  }
  if (found.length > shownPerCheck) print(`${indent}and ${found.length - shownPerCheck} more; -o yaml lists them all`);
}
