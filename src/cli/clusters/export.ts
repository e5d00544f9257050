import { toJson } from "../../api/json.ts";
import { toYaml } from "../../manifest/print.ts";
import { takeSnapshot } from "../../subscription/plan/offline/snapshot.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";

export async function exportCommand(flags: ClusterFlags & { output?: OutputFormat }): Promise<void> {
  const snapshot = await withCluster(flags, takeSnapshot);
  process.stdout.write(flags.output === "json" ? `${toJson(snapshot, 2)}\n` : toYaml(snapshot));
}
