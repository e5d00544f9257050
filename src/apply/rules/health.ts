import { groupBy } from "../../api/collections.ts";
import { valueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { fullName, refOf } from "../../api/object.ts";
import type { CustomRule } from "./custom-health.ts";
import type { Health } from "./health-checks.ts";
import { healthy, isHook, StatusView, standardConditions, unobserved } from "./health-checks.ts";
import { isSubscription, isTask, rulesFor } from "./kinds.ts";

/** The health of an object, from its own status. `expectsConditions` says that the kind's schema has `status.conditions`. */
export function healthOf(object: KubeObject, expectsConditions: boolean, custom?: CustomRule): Health {
  if (ignoresHealth(object)) return healthy;
  if (object.metadata.deletionTimestamp) return { state: "Progressing", message: "it is being deleted" };
  const check = rulesFor(refOf(object)).health;
  const status = new StatusView(object);
  if (status.isStale(valueAt(object, ["status", "observedGeneration"]))) return unobserved;
  if (custom && followsCustomRule(object)) return custom.assess(object);
  if (check) return check.assess(status, object);
  if (expectsConditions && Object.keys(object.status ?? {}).length === 0) {
    return { state: "Unknown", message: `it has no status yet; if it never will, set ${annotations.health}: ignore` };
  }
  return standardConditions.assess(status, object);
}

/** A custom kind's schema says whether silence means "nothing to report" or "not yet reconciled". */
export function expectsConditions(crd: KubeObject, version: string): boolean {
  const versions = valueAt(crd, ["spec", "versions"]);
  const served = Array.isArray(versions) ? versions.find((each) => each?.name === version) : undefined;
  const status = valueAt(served, ["schema", "openAPIV3Schema", "properties", "status"]);
  return valueAt(status, ["properties", "conditions"]) !== undefined;
}

/** A user's rule does not decide when a hook's Job or Pod has finished. */
export function followsCustomRule(object: KubeObject): boolean {
  return !isHook(object) || !isTask(object);
}

export function ignoresHealth({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[annotations.health] === "ignore";
}

/**
 * Whether an object is the very Subscription that declares it, which would wait for its own health for ever. One that
 * is delivered with local placement only has the same name, and is served by its own cluster.
 */
export function isOwnSubscription(
  { ref, body }: { readonly ref: ObjectRef; readonly body: KubeObject },
  owner: string | undefined,
  isDelivered: boolean,
): boolean {
  if (!isSubscription(ref) || fullName(ref) !== owner) return false;
  return !(isDelivered && valueAt(body, ["spec", "placement", "local"]));
}

/** Why a set of objects or clusters is not healthy, worst first. What is not known is never healthy. */
const unhealthyReasons = ["Failed", "Progressing", "NotApplied", "NoStatus", "ClustersUnreachable"] as const;

export type HealthReason = (typeof unhealthyReasons)[number];

/** The worst reason that any of the items has, and the items that have it. Undefined if all are healthy. */
export function findWorst<T>(
  items: readonly T[],
  reasonOf: (item: T) => HealthReason | undefined,
): { reason: HealthReason; items: T[] } | undefined {
  const byReason = groupBy(items, reasonOf);
  const reason = unhealthyReasons.find((each) => byReason.has(each));
  return reason && { reason, items: byReason.get(reason) ?? [] };
}

export function healthStateOf(reason: HealthReason | undefined): Health["state"] {
  if (reason === undefined) return "Healthy";
  return reason === "Failed" || reason === "Progressing" ? reason : "Unknown";
}
