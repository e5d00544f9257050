import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { typeMeta } from "../api/object.ts";
import { nodes } from "../api/registration/builtin.ts";
import type { Cluster } from "../kube/cluster.ts";

/** A cluster of the sandbox other than the hub. */
export interface Member {
  readonly name: string;
  readonly folder: string;
  readonly kubeconfig: string;
}

/** Gives the cluster a capacity to report. No kubelet stands behind it. */
export async function simulateNode({ client }: Cluster): Promise<void> {
  const amounts = { cpu: "4", memory: "16Gi", pods: "110" };
  const status = { capacity: amounts, allocatable: amounts };
  await client.create(nodes, { ...typeMeta(nodes), metadata: { name: "simulated" }, status });
}

/** Writes one kubeconfig with the contexts of all. The first file's is current. */
export function mergeKubeconfigs(files: readonly string[], folder: string): string {
  const configs = files.map((file) => parse(readFileSync(file, "utf8")));
  const lists = ["contexts", "clusters", "users"].map((list) => [list, configs.flatMap((config) => config[list])]);
  const path = join(folder, "fleet-kubeconfig");
  writeFileSync(path, stringify({ ...configs[0], ...Object.fromEntries(lists) }), { mode: 0o600 });
  return path;
}
