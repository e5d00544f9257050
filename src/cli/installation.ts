import { readdirSync, readFileSync } from "node:fs";
import type { CustomResourceDefinition } from "../api/builtin.ts";
import { crdOf, isOurCrd } from "../api/kind.ts";
import { installedKinds } from "../api/kinds.ts";
import { type KubeObject, refOf } from "../api/object.ts";
import { type Ensured, ensure } from "../apply/ensure.ts";
import { isCrd } from "../apply/kind-rules.ts";
import type { Cluster } from "../kube/cluster.ts";
import { loadManifests } from "../manifest/load.ts";
import { describeRemark } from "../manifest/manifest.ts";

export function installation(crdsOnly: boolean): KubeObject[] {
  const crds = installedKinds.map(crdOf);
  if (crdsOnly) return crds;
  const folder = new URL("../../deploy/install/", import.meta.url);
  const manifests = readdirSync(folder)
    .sort()
    .flatMap((file) => {
      const loaded = loadManifests(readFileSync(new URL(file, folder)), file);
      if (loaded.errors[0]) throw new Error(describeRemark(loaded.errors[0]));
      return loaded.manifests;
    });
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
