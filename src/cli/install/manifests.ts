import { readdirSync, readFileSync } from "node:fs";
import type { CustomResourceDefinition } from "../../api/builtin.ts";
import { crdOf, isOurCrd } from "../../api/kind.ts";
import { installedKinds } from "../../api/kinds.ts";
import { type KubeObject, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Ensured, ensure } from "../../apply/ensure.ts";
import { isCrd } from "../../apply/rules/kinds.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { Version } from "../../manifest/helm-version.ts";
import { loadManifests } from "../../manifest/load.ts";
import { describeRemark } from "../../manifest/manifest.ts";

const deployFolder = (path: string): URL => new URL(`../../../deploy/${path}/`, import.meta.url);

/** The manifests in one folder of `deploy`, without kustomize's own files. */
export function deployedFiles(path: string): string[] {
  return readdirSync(deployFolder(path))
    .filter((file) => file.endsWith(".yaml") && !["kustomization.yaml", "image-fields.yaml"].includes(file))
    .sort();
}

export function deployedObjects(path: string): KubeObject[] {
  return deployedFiles(path).flatMap((file) => {
    const loaded = loadManifests(readFileSync(new URL(file, deployFolder(path))), file);
    if (loaded.errors[0]) throw new Error(describeRemark(loaded.errors[0]));
    return loaded.manifests.map(({ object }) => object);
  });
}

export function installation(crdsOnly: boolean): KubeObject[] {
  return [...installedKinds.map(crdOf), ...(crdsOnly ? [] : deployedObjects("install"))];
}

/** The controllers' own roles, and their bindings. */
export function hubRoles(): KubeObject[] {
  return deployedObjects("hub/controllers/roles");
}

export function isAdmissionRule(object: KubeObject): boolean {
  return refOf(object).group === "admissionregistration.k8s.io";
}

/** Before anything is written, so that an old cluster is not left with half an installation. */
async function checkVersion({ client }: Cluster): Promise<void> {
  const { gitVersion } = await client.connection.json<{ gitVersion: string }>({ method: "GET", path: "/version" });
  if ((Version.parse(gitVersion)?.compare(new Version("1.30.0-0")) ?? 0) >= 0) return;
  const message = `a hub needs Kubernetes 1.30 or later for its admission policies, and this cluster runs ${gitVersion}`;
  throw new Problem("KindNotServed", `${message}; nothing was installed. Upgrade it, or join it to a newer hub`);
}

/** Resolves once the CRDs are served. A CRD that someone else installed is kept as it is. */
export async function install(cluster: Cluster, crdsOnly = false): Promise<Ensured[]> {
  if (!crdsOnly) await checkVersion(cluster);
  return ensure(
    cluster,
    installation(crdsOnly),
    (live) => isCrd(refOf(live)) && !isOurCrd(live as CustomResourceDefinition),
  );
}
