import type { ClusterClass } from "../../../api/topology/cluster-class.ts";
import { invalidObject } from "../../../api/topology/parse.ts";

/** An external patch is a call to a runtime extension, which only Cluster API's controller can make. */

/** Each as `"name" (extensions)`. */
export function describeExternalPatches({ patches }: ClusterClass): string[] {
  return patches.flatMap(({ name, external }) => {
    const extensions = Object.values(external ?? {}).filter((value) => typeof value === "string");
    return external ? [`"${name}" (${extensions.join(", ")})`] : [];
  });
}

/** Whether an extension defines variables that the class does not list. */
export function discoversVariables({ patches }: ClusterClass): boolean {
  return patches.some(({ external }) => Boolean(external?.discoverVariablesExtension));
}

/** A plan may leave these patches out and say so. A controller would build the wrong machines. */
export function refuseExternalPatches(clusterClass: ClusterClass): void {
  const errors = describeExternalPatches(clusterClass).map(
    (patch) => `patch ${patch} is external, and fleetsync calls no runtime extension; write it inline`,
  );
  if (errors.length > 0) throw invalidObject(clusterClass.object, errors);
}
