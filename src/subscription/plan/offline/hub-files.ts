import { droppedFields } from "../../../api/dropped-fields.ts";
import { installedKinds } from "../../../api/kinds.ts";
import { describeRef, isOfKind, type KubeObject, type ObjectRef, refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { withoutNulls } from "../../../apply/fields/merge.ts";
import { foldStringData } from "../../../apply/rules/declaration.ts";
import { isSecret, isSubscription } from "../../../apply/rules/kinds.ts";
import { usualScope } from "../../../apply/rules/scopes.ts";
import { describeOrigin, type Manifest } from "../../../manifest/manifest.ts";
import { findCascade } from "../../cascade.ts";
import type { Context } from "../../context.ts";
import { describeCascade } from "../../held.ts";
import type { RenderEnvironment } from "../../render/environment.ts";
import { Renderer } from "../../render/renderer.ts";
import { fieldDiffs } from "../field-diffs.ts";
import type { PlannedChange } from "../plan.ts";
import type { LocalRevision } from "../proposal.ts";
import { configuresHub, holdsValues } from "../proposed-hub.ts";

/** The objects under `--hub-path` that Subscriptions go by, by `refKey`. */
export type HubFiles = ReadonlyMap<string, Manifest>;

/** Throws a Problem for a file that cannot be read, since leaving it out would read as a deletion. */
export async function readHubFiles(
  { tree }: LocalRevision,
  paths: readonly string[],
  namespace: string | undefined,
  environment: RenderEnvironment,
): Promise<HubFiles> {
  const found = new Map<string, Manifest>();
  for (const path of paths) {
    const { manifests, problem } = await new Renderer({ path }, environment).render(tree);
    if (problem) throw problem;
    for (const manifest of manifests) {
      const object = placed(manifest, namespace);
      if (object) found.set(refKey(refOf(object)), { ...manifest, object });
    }
  }
  return found;
}

function placed({ object, origin }: Manifest, defaultNamespace: string | undefined): KubeObject | undefined {
  const ref = refOf(object);
  if (!configuresHub(ref) && !holdsValues(ref)) return undefined;
  const fail = (fault: string): Problem =>
    new Problem("InvalidManifest", `${describeOrigin(origin)}: ${describeRef(ref)}: ${fault}`);
  const namespace = usualScope(ref) ? ref.namespace || defaultNamespace : undefined;
  if (usualScope(ref) && !namespace) {
    if (holdsValues(ref)) return undefined;
    throw fail("it states no namespace; add metadata.namespace, or give the one that it goes to with -n");
  }
  const fault = schemaFault(object);
  if (fault) throw fail(fault);
  const body = withoutNulls(isSecret(ref) ? foldStringData(object) : object);
  return { ...body, metadata: { ...body.metadata, namespace } };
}

/** What the hub's CRD would refuse in one of the kinds that configure it. */
export function schemaFault(object: KubeObject): string | undefined {
  const ref = refOf(object);
  const definition = configuresHub(ref) ? installedKinds.find((each) => isOfKind(each, ref)) : undefined;
  if (!definition) return undefined;
  const { apiVersion: _version, kind: _kind, metadata: _metadata, status: _status, ...stated } = withoutNulls(object);
  const { data, error } = definition.schema.safeParse(stated);
  const issue = error?.issues[0];
  if (issue) return `${issue.path.join(".")} is invalid (${issue.message})`;
  // An apply refuses these. Ignored, a misspelt `matchLabels` would be planned as choosing every cluster.
  const [unknown] = droppedFields(stated, data);
  return unknown && `${unknown} is an unknown field; correct or remove it`;
}

/** What someone would create or change by applying `after` where `before` was applied. */
export function writesByHand(before: HubFiles, after: HubFiles): PlannedChange[] {
  return [...after].flatMap(([key, { object, origin }]): PlannedChange[] => {
    const common = { object: refOf(object), file: describeOrigin(origin) };
    const earlier = before.get(key)?.object;
    if (!earlier) return [{ ...common, action: "create" }];
    const fields = fieldDiffs(earlier, object);
    return fields.length > 0 ? [{ ...common, action: "change", fields }] : [];
  });
}

/** A user's own deletion of a Subscription is not held, and takes all of its objects. */
export async function deletionByHand(context: Context, ref: ObjectRef): Promise<PlannedChange> {
  const cascade = isSubscription(ref) ? await findCascade(context, ref) : [];
  return { action: "delete", object: ref, cascade: describeCascade({ ref, cascade }) };
}
