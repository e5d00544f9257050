import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { progressOf } from "../../api/curator/progress.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { KubeClient } from "../../kube/client.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { print, table } from "../terminal.ts";

export function curationsCommand(
  name: string | undefined,
  flags: ClusterFlags & { output?: OutputFormat },
): Promise<void> {
  return withCluster(flags, async ({ client }) => {
    const curators = await findCurators(client, flags.namespace, name);
    if (flags.output) printObjects(curators, flags.output);
    else print(describeCurations(curators, true) || "There are no ClusterCurators.");
  });
}

/** Those called `name` or `NAMESPACE/name`, of which there must be one; without a name, all. */
export async function findCurators(
  client: KubeClient,
  namespace: string | undefined,
  name: string | undefined,
): Promise<ClusterCurator[]> {
  const all = await client.list(clusterCurators, { namespace });
  const curators = all.filter(
    ({ metadata }) => name === undefined || [metadata.name, fullName(metadata)].includes(name),
  );
  if (name !== undefined && curators.length === 0)
    throw new Problem("NotFound", `there is no ClusterCurator "${name}"; see: fleetsync curations`);
  return curators;
}

/** A row for each curator, with its steps beneath. Without `inFull`, a success takes one row. */
export function describeCurations(curators: readonly ClusterCurator[], inFull: boolean): string {
  const rows = curators.flatMap((curator) => {
    const { curation = "-", state, since = "", message, steps } = progressOf(curator);
    const shown = inFull || state !== "Succeeded" ? steps : [];
    return [
      [fullName(curator.metadata), curation, state, since, message],
      ...shown.map((step) => ["", step.name, step.state, step.since ?? "", step.message]),
    ];
  });
  return rows.length > 0 ? table([["CURATOR", "CURATION / STEP", "STATE", "SINCE", "MESSAGE"], ...rows]) : "";
}
