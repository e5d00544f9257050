import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { firstFew, truncate } from "../../api/text.ts";
import { clusterClasses } from "../../api/topology/keys.ts";
import { readInstallationObjects } from "../../clusterversion/installations.ts";
import { type ClusterVersionRow, notesOf, versionRowsOf } from "../../controllers/upgrade/versions.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject } from "../output.ts";
import { print, table, warn } from "../terminal.ts";
import { listAllowed } from "./input.ts";

interface Flags extends ClusterFlags {
  behind?: boolean;
  output?: OutputFormat;
}

export async function versionsCommand(flags: Flags): Promise<void> {
  await withCluster(flags, async (cluster) => {
    const list = listAllowed(cluster, warn);
    const [clusters, installations, imageSets, classes] = await Promise.all([
      cluster.client.list(managedClusters),
      readInstallationObjects(list),
      list<ClusterImageSet>(clusterImageSets),
      list(clusterClasses),
    ]);
    const all = versionRowsOf({ ...installations, clusters, imageSets, classes });
    const rows = flags.behind ? all.filter(({ isBehind }) => isBehind) : all;
    const uncompared = all.filter(({ newest }) => !newest).map(({ name }) => name);
    if (flags.behind && uncompared.length > 0)
      warn(`No release is known to compare with ${firstFew(uncompared, 3, ", ")}.`);
    if (flags.output) printObject({ clusters: rows }, flags.output);
    else if (rows.length > 0) print(table([header, ...rows.map(cellsOf)]));
    else warn(all.length > 0 ? "No cluster is known to be behind." : "No OpenShift or Cluster API clusters found.");
  });
}

const header = ["CLUSTER", "TYPE", "VERSION", "NEWEST", "CHANNEL", "ARCH", "OFFERED", "UPGRADEABLE", "NOTES"];

function cellsOf(row: ClusterVersionRow): string[] {
  const { name, type, version, newest, channel, architecture, offered, upgradeable } = row;
  return [
    name,
    type,
    version ?? "?",
    newest ?? "-",
    channel ?? "-",
    architecture ?? "-",
    offered ? firstFew(offered, 2, ", ") || "none" : "?",
    upgradeable === undefined ? "-" : upgradeable ? "yes" : "no",
    truncate(notesOf(row), 200),
  ];
}
