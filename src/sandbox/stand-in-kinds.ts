import { crdOf, type KindDefinition } from "../api/kind.ts";
import { ensure } from "../apply/ensure.ts";
import type { Cluster } from "../kube/cluster.ts";

/** Installs small CRDs for kinds that another operator would bring. One that is already there is kept. */
export async function installStandIns(cluster: Cluster, kinds: readonly KindDefinition[]): Promise<void> {
  await ensure(cluster, kinds.map(crdOf), () => true);
}
