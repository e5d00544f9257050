import { conditionPath } from "../../api/conditions.ts";
import { groupKind, type KubeObject, refOf, splitApiVersion } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { FeedbackValue } from "../../api/work/manifest-work.ts";
import type { ManifestSettings } from "./configs.ts";
import { compileJsonPath } from "./json-path.ts";

type Path = { name: string; path: string; version?: string };

const fromStatus = (...names: string[]): Path[] =>
  names.map((name) => ({ name, path: `.status.${name[0]?.toLowerCase()}${name.slice(1)}` }));

const wellKnown: Record<string, Path[]> = {
  "Deployment.apps": fromStatus("ReadyReplicas", "Replicas", "AvailableReplicas"),
  "DaemonSet.apps": fromStatus("NumberReady", "DesiredNumberScheduled", "NumberAvailable"),
  "Job.batch": [
    { name: "JobComplete", path: conditionPath("Complete", "status") },
    { name: "JobSucceeded", path: ".status.succeeded" },
  ],
  Pod: [
    { name: "PodReady", path: conditionPath("Ready", "status") },
    { name: "PodPhase", path: ".status.phase" },
  ],
};

/** Keeps a work's status within what the hub will store. */
const longestString = 4096;

/** The values that a manifest's rules ask for. A rule that fails is reported, and the others still count. */
export function feedbackOf(
  object: KubeObject,
  rules: NonNullable<ManifestSettings["feedbackRules"]>,
): { values: FeedbackValue[]; errors: string[] } {
  const values = new Map<string, FeedbackValue>();
  const errors: string[] = [];
  const readable = withoutSecretContent(object);
  for (const rule of rules) {
    const paths = rule.type === "JSONPaths" ? (rule.jsonPaths ?? []) : wellKnown[groupKind(refOf(object))];
    if (!paths) errors.push(`${object.kind} has no well-known status; use JSONPaths`);
    for (const { name, path, version } of paths ?? []) {
      try {
        if (version && version !== splitApiVersion(object.apiVersion).version)
          throw new Error(`the object's version is not ${version}`);
        const find = compileJsonPath(path);
        const value = find(readable)[0]?.value;
        if (value === undefined && find(object).length > 0) throw new Error("a Secret's content is never reported");
        if (value !== undefined && value !== null && !values.has(name))
          values.set(name, { name, fieldValue: typed(value) });
      } catch (error) {
        errors.push(`${name}: ${messageOf(error)}`);
      }
    }
  }
  return { values: [...values.values()], errors };
}

function typed(value: unknown): FeedbackValue["fieldValue"] {
  if (typeof value === "boolean") return { type: "Boolean", boolean: value };
  if (Number.isSafeInteger(value)) return { type: "Integer", integer: value as number };
  if (typeof value !== "string")
    throw new Error("the value is not an integer, a string or a boolean; point the path at one");
  if (value.length > longestString) throw new Error(`the value is longer than ${longestString} characters`);
  return { type: "String", string: value };
}

/** kubectl keeps a copy of the content in an annotation. */
export function withoutSecretContent(object: KubeObject): KubeObject {
  if (object.kind !== "Secret") return object;
  const { data: _data, ...secret } = object;
  const { "kubectl.kubernetes.io/last-applied-configuration": _copy, ...annotations } =
    secret.metadata.annotations ?? {};
  return { ...secret, metadata: { ...secret.metadata, annotations } };
}
