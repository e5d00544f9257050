import { valueAt } from "../../../api/field-path.ts";
import type { KubeObject, ObjectRef } from "../../../api/object.ts";
import { refOf, splitApiVersion } from "../../../api/object.ts";
import type { Policy } from "../../../apply/policy.ts";
import { definesKind, isCrd } from "../../../apply/rules/kinds.ts";
import { waveOf } from "../../../apply/rules/waves.ts";
import type { Located } from "../../../apply/sync/locate.ts";
import type { Manifest } from "../../../manifest/manifest.ts";

/** An object that the server cannot try, because its kind or version arrives with the same revision. */
export interface AwaitedObject {
  readonly manifest: Manifest;
  readonly ref: ObjectRef;
  readonly why: string;
}

/** `isPending` says whether the revision changes a declared object, by its key. */
export function findAwaited(
  { declared, unplaced }: Located,
  policy: Policy,
  isPending: (key: string, digest: string) => boolean,
): AwaitedObject[] {
  const unserved = unplaced.filter(({ failure }) => failure.reason === "KindNotServed");
  const all = unserved.length > 0 ? [...declared.values()] : [];
  const crds = all.filter(({ ref }) => isCrd(ref)).map(({ body }) => body);
  const pending = all.filter(({ key, digest }) => isPending(key, digest));
  return unserved.flatMap(({ manifest, ref }) => {
    const { object } = manifest;
    const { group, version } = splitApiVersion(object.apiVersion);
    const crd = crds.find((each) => definesKind(each, ref));
    if (crd && !servesVersion(crd, version)) return [];
    const supplier = pending.find(
      (each) =>
        (each.ref.kind === "APIService" && each.ref.name === `${version}.${group}`) ||
        // An operator brings CRDs of its own, and those have a dot in their group.
        (group.includes(".") && each.ref.group !== "" && each.wave < (waveOf(object) ?? 0)),
    );
    if (!crd && !supplier) return [];
    const namespaced = crd ? valueAt(crd, ["spec", "scope"]) !== "Cluster" : true;
    const placed = policy.place(object, { group, version, kind: object.kind, plural: "", namespaced });
    const why = crd
      ? "its CRD comes with it"
      : `its kind is not served yet, and may come with ${supplier?.ref.kind} ${supplier?.ref.name}`;
    return "namespace" in placed ? [{ manifest, ref: { ...refOf(object), namespace: placed.namespace }, why }] : [];
  });
}

function servesVersion(crd: KubeObject, version: string): boolean {
  const versions = valueAt(crd, ["spec", "versions"]);
  return Array.isArray(versions) && versions.some((each) => each?.name === version);
}
