import { takeSnapshot } from "../../subscription/plan/offline/snapshot.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObject } from "../output.ts";

export async function exportCommand(flags: ClusterFlags & { output?: OutputFormat }): Promise<void> {
  const snapshot = await withCluster(flags, takeSnapshot);
  printObject(snapshot, flags.output ?? "yaml");
}
