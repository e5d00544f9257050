import type { Cluster } from "../../kube/cluster.ts";

export type Diagnosis =
  | { readonly state: "ok" | "skipped"; readonly message: string }
  | { readonly state: "warning" | "problem"; readonly message: string; readonly fix: string };

/** A check only reads. If it finds nothing, it says what it looked at. */
export type Check = (cluster: Cluster) => Promise<Diagnosis[]>;

export const ok = (message: string): Diagnosis => ({ state: "ok", message });
export const warning = (message: string, fix: string): Diagnosis => ({ state: "warning", message, fix });
export const problem = (message: string, fix: string): Diagnosis => ({ state: "problem", message, fix });

export function okIfEmpty(found: Diagnosis[], okMessage: string): Diagnosis[] {
  return found.length > 0 ? found : [ok(okMessage)];
}
