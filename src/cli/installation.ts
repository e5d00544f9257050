import { readFileSync } from "node:fs";
import type { CustomResourceDefinition } from "../api/builtin.ts";
import { crdOf, isOurCrd } from "../api/kind.ts";
import { installedKinds } from "../api/kinds.ts";
import { type KubeObject, refOf } from "../api/object.ts";
import { type Ensured, ensure } from "../apply/ensure.ts";
import { isCrd } from "../apply/kind-rules.ts";
import type { Cluster } from "../kube/cluster.ts";
import { loadManifests } from "../manifest/load.ts";

export function installation(crdsOnly: boolean): KubeObject[] {
  const crds = installedKinds.map(crdOf);
  if (crdsOnly) return crds;
  const { manifests } = loadManifests(readFileSync(new URL("../../deploy/rbac.yaml", import.meta.url)), "rbac.yaml");
  return [...crds, ...manifests.map(({ object }) => object)];
}

/** Resolves once the CRDs are served. A CRD that someone else installed is kept as it is. */
export function install(cluster: Cluster, crdsOnly = false): Promise<Ensured[]> {
  return ensure(
    cluster,
    installation(crdsOnly),
    (live) => isCrd(refOf(live)) && !isOurCrd(live as CustomResourceDefinition),
  );
}
