import { valueAt } from "../../../api/field-path.ts";
import { isRecord } from "../../../api/object.ts";
import { isManifestFile, loadManifests } from "../../../manifest/load.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import type { Capabilities } from "./capabilities.ts";

/** `helm install` creates the CRDs in crds/ before it renders, so templates count on seeing their kinds. */
export function withOwnKinds(capabilities: Capabilities, chart: BuildFiles): Capabilities {
  const own = [...chart]
    .filter(([name]) => name.startsWith("crds/") && isManifestFile(name))
    .flatMap(([name, bytes]) => loadManifests(bytes, name).manifests)
    .flatMap(({ object }) => (object.kind === "CustomResourceDefinition" ? servedBy(object.spec) : []));
  return { ...capabilities, apiVersions: [...new Set([...capabilities.apiVersions, ...own])].sort() };
}

function servedBy(spec: unknown): string[] {
  if (!isRecord(spec) || !Array.isArray(spec.versions)) return [];
  const kind = valueAt(spec, ["names", "kind"]);
  return spec.versions
    .filter((version) => isRecord(version) && version.served)
    .flatMap(({ name }) => [`${spec.group}/${name}`, `${spec.group}/${name}/${kind}`])
    .filter((name) => /^[\w./-]+$/.test(name));
}
