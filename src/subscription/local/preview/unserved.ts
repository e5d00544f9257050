import type { InventoryEntry } from "../../../api/inventory.ts";
import { type ObjectRef, splitApiVersion } from "../../../api/object.ts";
import type { Policy } from "../../../apply/policy.ts";
import { isCrd } from "../../../apply/rules/kinds.ts";
import type { Located } from "../../../apply/sync/locate.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { expectKind, type Supplier } from "../../plan/suppliers.ts";

/** An object that the server cannot try, because its kind or version arrives with the same commit. */
export interface AwaitedObject {
  readonly manifest: Manifest;
  readonly ref: ObjectRef;
  readonly why: string;
}

/** `entries` is the inventory, by `refKey`. `others` is what other Subscriptions supply. */
export function findAwaited(
  { declared, unplaced }: Located,
  policy: Policy,
  entries: ReadonlyMap<string, InventoryEntry>,
  others: readonly Supplier[],
): AwaitedObject[] {
  const unserved = unplaced.filter(({ failure }) => failure.reason === "KindNotServed");
  const own = (unserved.length > 0 ? [...declared.values()] : [])
    .filter(({ key, ref, digest }) => isCrd(ref) || entries.get(key)?.digest !== digest)
    .map(({ ref, wave, body }) => ({ ref, wave, after: body }));
  const suppliers = [...own, ...others];
  return unserved.flatMap(({ manifest, ref }) => {
    const { object } = manifest;
    const expected = expectKind(object, suppliers);
    if (!expected) return [];
    const { namespaced, why } = expected;
    const placed = policy.place(object, {
      ...splitApiVersion(object.apiVersion),
      kind: ref.kind,
      plural: "",
      namespaced,
    });
    return "namespace" in placed ? [{ manifest, ref: { ...ref, namespace: placed.namespace }, why }] : [];
  });
}
