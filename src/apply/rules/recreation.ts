import { annotations } from "../../api/keys.ts";
import { type KubeObject, refOf } from "../../api/object.ts";
import { isProtected } from "../live/live-object.ts";
import { hasGuardMark, isGuarded, isGuardedKind } from "./deletion-order.ts";
import { generatedValuesOf } from "./generated-values.ts";

/** An object may ask to be deleted and created again when a change touches a field that cannot be changed. */

export function asksForRecreation({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[annotations.recreate]?.toLowerCase() === "true";
}

/** Why that is never done to this object, as Git declares it or as the cluster has it. */
export function refuseRecreation(object: KubeObject, guardedKinds?: readonly string[]): string | undefined {
  const ref = refOf(object);
  if (isGuarded({ ref, isGuarded: isGuardedKind(ref, guardedKinds) })) return `${object.kind} is a guarded kind`;
  if (hasGuardMark(object)) return `it is marked ${annotations.guard}`;
  if (isProtected(object)) return `it is marked ${annotations.doNotDelete}`;
  return generatedValuesOf(object).length > 0 ? "it holds generated values, which would be lost" : undefined;
}

/** For the plan of a change on a managed cluster, where the hub cannot try it. */
export function recreationWarning(object: KubeObject, isGuardedThere: boolean | undefined): string | undefined {
  const mayBe = asksForRecreation(object) && !isGuardedThere && !refuseRecreation(object);
  return mayBe ? "deleted and created again, if one of these fields is immutable" : undefined;
}
