import { valueAt } from "../../api/field-path.ts";
import { groupKind, type KubeObject, type ObjectRef, refKey, splitApiVersion } from "../../api/object.ts";

const autoscalerKinds = ["HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh"];

/** The `refKey` of what an object scales, if it is an autoscaler. */
export function scaleTargetOf({ ref, body }: { ref: ObjectRef; body: KubeObject }): string[] {
  if (!autoscalerKinds.includes(groupKind(ref))) return [];
  const field = (name: string, fallback: string): string =>
    String(valueAt(body, ["spec", "scaleTargetRef", name]) ?? fallback);
  const { group } = splitApiVersion(field("apiVersion", "apps/v1"));
  return [refKey({ group, kind: field("kind", "Deployment"), namespace: ref.namespace, name: field("name", "") })];
}
