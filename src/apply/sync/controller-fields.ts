import { horizontalPodAutoscalers } from "../../api/builtin.ts";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { type FieldSet, type KubeObject, refOf } from "../../api/object.ts";
import { hasStatus } from "../../kube/errors.ts";
import { members } from "../fields/field-sets.ts";
import type { LiveObject } from "../live/live-object.ts";
import { scaleTargetOf } from "../rules/autoscalers.ts";
import type { Declared } from "../rules/declaration.ts";
import { replicasPath } from "../rules/hand-off.ts";
import { isServiceAccount, keepFilledIn, keepPullSecrets, placeholderPaths } from "../rules/placeholders.ts";
import type { Pass } from "./pass.ts";

/** Keeps a write from undoing what well-known controllers have done, for sole owners and works alike. */

export function mayHaveControllerFields(body: KubeObject, live: LiveObject): boolean {
  return (
    placeholderPaths(body).length > 0 ||
    (isServiceAccount(body) && live.lastEditor !== undefined) ||
    (live.hasAppliedReplicas && valueAt(body, replicasPath) === undefined)
  );
}

/** The body to send over `object`, in which the apply removes those of the fields `ours` that the body lacks. */
export async function keepControllerFields(
  pass: Pass,
  declared: Declared,
  body: KubeObject,
  object: KubeObject | undefined,
  ours: FieldSet,
): Promise<KubeObject> {
  const filled = keepFilledIn(body, object, ours);
  if (!object) return filled;
  const kept = keepPullSecrets(filled, object, ours);
  // An autoscaler takes the field only when it first scales. Until then, dropping it would scale down to one.
  const dropsReplicas = valueAt(body, replicasPath) === undefined && valueAt(ours, members(replicasPath)) !== undefined;
  const replicas = valueAt(object, replicasPath);
  const keepsReplicas = dropsReplicas && replicas !== 1 && (await hasAutoscaler(pass, declared));
  return keepsReplicas ? withValueAt(kept, replicasPath, replicas) : kept;
}

async function hasAutoscaler({ declared, cluster }: Pass, { key, ref }: Declared): Promise<boolean> {
  if ([...declared.values()].flatMap(scaleTargetOf).includes(key)) return true;
  try {
    const autoscalers = await cluster.client.list(horizontalPodAutoscalers, { namespace: ref.namespace });
    return autoscalers.flatMap((body) => scaleTargetOf({ ref: refOf(body), body })).includes(key);
  } catch (error) {
    // Not knowing is no reason to scale down.
    if (hasStatus(error, 403)) return true;
    throw error;
  }
}
