import { valueAt } from "../../api/field-path.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { refOf, splitApiVersion } from "../../api/object.ts";
import { definesKind, isCrd, isNamespace } from "../../apply/rules/kinds.ts";
import { waveOf } from "../../apply/rules/waves.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import type { Plan } from "./plan.ts";

/** An object that the commit creates or changes on a cluster, and that others there may need. */
export interface Supplier {
  readonly ref: ObjectRef;
  /** For another Subscription's: before every wave if this one depends on that, and otherwise after. */
  readonly wave: number;
  /** What others go by, if it is a CRD or a Namespace. */
  readonly after?: KubeObject;
}

/** Why an object's kind may be served by the time that the sync applies it, and the scope that it would then have. */
export function expectKind(
  object: KubeObject,
  suppliers: readonly Supplier[],
): { why: string; namespaced: boolean } | undefined {
  const { group, version } = splitApiVersion(object.apiVersion);
  const crd = suppliers.find(({ ref, after }) => isCrd(ref) && definesKind(after, refOf(object)))?.after;
  if (crd) {
    const namespaced = valueAt(crd, ["spec", "scope"]) !== "Cluster";
    return versionsOf(crd).includes(version) ? { why: "its CRD comes with it", namespaced } : undefined;
  }
  const supplier = suppliers.find(
    ({ ref, wave }) =>
      (ref.kind === "APIService" && ref.name === `${version}.${group}`) ||
      // An operator brings CRDs of its own, and those have a dot in their group.
      (group.includes(".") && ref.group !== "" && !isCrd(ref) && wave < (waveOf(object) ?? 0)),
  );
  const why = `its kind is not served yet, and may come with ${supplier?.ref.kind} ${supplier?.ref.name}`;
  return supplier && { why, namespaced: true };
}

/** What another Subscription's plan supplies on one cluster. Its sync runs beside this one's, which tries again. */
export function suppliersIn(
  { groups }: Plan,
  cluster: string,
  manifests: readonly Manifest[],
  isDependency: boolean,
): Supplier[] {
  const wave = isDependency ? Number.MIN_SAFE_INTEGER : Number.MAX_SAFE_INTEGER;
  const declared = (ref: ObjectRef): KubeObject | undefined =>
    manifests.find(({ object }) => object.kind === ref.kind && object.metadata.name === ref.name)?.object;
  return groups
    .flatMap(({ clusters, changes }) => (clusters.includes(cluster) ? changes : []))
    .filter(({ action }) => action === "create" || action === "change")
    .map(({ object: ref }) => {
      const object = isCrd(ref) || isNamespace(ref) ? declared(ref) : undefined;
      return { ref, wave, after: object && withoutSchemas(object) };
    });
}

function withoutSchemas(object: KubeObject): KubeObject {
  const versions = versionsOf(object).map((name) => ({ name }));
  return isCrd(refOf(object)) ? { ...object, spec: { ...(object.spec as object), versions } } : object;
}

function versionsOf(crd: KubeObject): unknown[] {
  return [valueAt(crd, ["spec", "versions"]) ?? []].flat().map((each) => valueAt(each, ["name"]));
}
