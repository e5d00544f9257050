import { statSync } from "node:fs";
import { fullName, parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { TopologyEffect } from "../../controllers/topology/plan/effect.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { otherControllers } from "../../library/other-controllers.ts";
import type { LocalWrites } from "../../subscription/plan/plan.ts";
import { type PlannerOptions, planSubscriptions } from "../../subscription/plan/planner.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { topologyEffects } from "../topology/effects.ts";
import { type PlanFormat, printReport } from "./output.ts";
import { untriedNotes } from "./summary.ts";

interface Flags extends ClusterFlags, Omit<PlannerOptions, "subscription" | "namespace"> {
  output?: PlanFormat;
  offline?: boolean;
  against?: string;
  hubPath?: string[];
  clusters?: string;
}

export function planCommand(name: string | undefined, flags: Flags): Promise<void> {
  if (flags.dir !== undefined && !statSync(flags.dir, { throwIfNoEntry: false })?.isDirectory())
    throw new Problem("InvalidFlag", `--dir "${flags.dir}" is not a folder; give the root of the repository`);
  if (flags.ref === "") throw new Problem("InvalidFlag", "--ref is empty; give a branch, tag or commit");
  if (flags.offline) return planOfflineCommand(name, flags);
  if ((flags.against ?? flags.hubPath ?? flags.clusters) !== undefined)
    throw new Problem(
      "InvalidFlag",
      "--against, --hub-path and --clusters are for a plan with no cluster; add --offline",
    );
  return withCluster(flags, async (cluster, namespace) => {
    const writes: LocalWrites[] = [];
    const subscription = name && fullName(parseFullName(name, namespace));
    const plans = await planSubscriptions(cluster, {
      ...flags,
      subscription,
      controllers: otherControllers,
      onLocalWrites: (_key, each) => writes.push(each),
    });
    const topology = await effectsOnTopologies(cluster, writes);
    process.exitCode = printReport({ plans, topology, notes: untriedNotes(plans) }, flags.output);
  });
}

async function planOfflineCommand(name: string | undefined, flags: Flags): Promise<void> {
  const { dir = ".", against, hubPath = [], namespace } = flags;
  if (!against)
    throw new Problem("InvalidFlag", "--offline needs the revision that the clusters have; add --against main");
  if (hubPath.length === 0)
    throw new Problem("InvalidFlag", "--offline needs the folder with the Channels and Subscriptions; add --hub-path");
  const { planOffline } = await import("../../subscription/plan/offline/offline.ts");
  const subscription = name && fullName(parseFullName(name, namespace));
  const report = await planOffline({ ...flags, dir, against, hubPath, subscription, controllers: otherControllers });
  process.exitCode = printReport(report, flags.output);
}

function effectsOnTopologies(cluster: Cluster, writes: readonly LocalWrites[]): Promise<TopologyEffect[]> {
  return topologyEffects(
    cluster,
    writes.flatMap(({ changed }) => changed),
    writes.flatMap(({ removed }) => removed),
  );
}
