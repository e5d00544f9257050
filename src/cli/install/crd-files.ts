import { crdName, crdOf, type KindDefinition } from "../../api/kind.ts";
import { installedKinds } from "../../api/kinds.ts";
import { toYaml } from "../../manifest/print.ts";

const header = "# Generated from src/api by `npm run generate`.\n";

/** The contents of a folder of CRDs, by file name: by default, of `deploy/crds`. */
export function crdFiles(kinds: readonly KindDefinition[] = installedKinds): Map<string, string> {
  const files = new Map(kinds.map((kind) => [`${crdName(kind)}.yaml`, header + toYaml(crdOf(kind))]));
  return files.set("kustomization.yaml", header + kustomizationOf([...files.keys()]));
}

export function kustomizationOf(resources: readonly string[]): string {
  return toYaml({ apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources });
}
