import { digestOf } from "../../api/json.ts";
import { annotations, labels } from "../../api/keys.ts";
import { type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import type { Manifest, Origin } from "../../manifest/manifest.ts";
import { withoutGenerated } from "./generated-values.ts";
import { checkIgnoredFields, checkIgnoredLists } from "./hand-off.ts";
import { isSecret, stageOf } from "./kinds.ts";
import type { ReconcileOption } from "./ownership.ts";
import { markAnnotation, reconcileOptionOf } from "./ownership.ts";
import { refuseSecretKeys } from "./secret-keys.ts";
import { waveOf } from "./waves.ts";

/** A manifest made ready for one cluster: placed, marked as ours and hashed. */
export interface Declared {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly resource: ServedResource;
  readonly body: KubeObject;
  readonly digest: string;
  readonly origin: Origin;
  readonly wave: number;
  readonly stage: number;
  readonly option: ReconcileOption;
}

type KindShape = Pick<ServedResource, "group" | "kind" | "hasStatusSubresource">;

/** What is sent for an object, whoever owns it: placed, labelled for our watches, and rid of what only a server may set. */
export function bodyOf(
  object: KubeObject,
  resource: KindShape,
  namespace: string,
  marks: Record<string, string> = {},
): KubeObject {
  const stated = { ...without(object.metadata.annotations ?? {}, reservedAnnotations), ...marks };
  const body: KubeObject = {
    ...object,
    metadata: {
      ...without(object.metadata, serverSetMetadata),
      namespace: namespace || undefined,
      labels: { ...object.metadata.labels, [labels.managed]: "true" },
      annotations: Object.keys(stated).length > 0 ? stated : undefined,
    },
  };
  if (resource.hasStatusSubresource) delete body.status;
  return isSecret(resource) ? foldStringData(body) : body;
}

/** A sole owner's body. Throws a Problem when the object's own annotations or data are invalid. */
export function checkedBodyOf(object: KubeObject, resource: KindShape, namespace: string, owner: string): KubeObject {
  const stated = object.metadata.annotations ?? {};
  checkIgnoredFields(stated);
  checkIgnoredLists(object);
  if (waveOf(object) === undefined) throw invalid(`${annotations.wave} must be a whole number, such as "1" or "-1"`);
  if (!reconcileOptionOf(stated)) throw invalid(`${annotations.reconcileOption} must be merge, mergeAndOwn or replace`);
  if (!/^(true|false)$/i.test(stated[annotations.recreate] ?? "false"))
    throw invalid(`${annotations.recreate} must be "true" or "false"`);
  return bodyOf(object, resource, namespace, markAnnotation(owner));
}

export function declare(manifest: Manifest, resource: ServedResource, namespace: string, owner: string): Declared {
  const { object, origin } = manifest;
  const ref = { group: resource.group, kind: resource.kind, namespace, name: object.metadata.name };
  const body = checkedBodyOf(object, resource, namespace, owner);
  const wave = waveOf(object) ?? 0;
  const option = reconcileOptionOf(object.metadata.annotations) ?? "merge";
  const digest = digestOf(withoutGenerated(body));
  return { key: refKey(ref), ref, resource, body, digest, origin, wave, stage: stageOf(ref), option };
}

/** Left in manifests that were saved from a cluster. The server would take them as preconditions, or refuse them. */
const serverSetMetadata = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

/** Marks that only a controller may write. OCM takes privilege from `cluster-admin`, so no manifest passes it on. */
const reservedAnnotations = [
  annotations.owner,
  annotations.hostingSubscription,
  annotations.handedOff,
  annotations.emptyLists,
  annotations.clusterAdmin,
];

function without<T extends object>(record: T, keys: readonly string[]): T {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key))) as T;
}

/** The server would record us as owning `stringData`, which it never stores, so a removed key would stay for ever. */
export function foldStringData({ stringData, ...secret }: KubeObject): KubeObject {
  const refusal = refuseSecretKeys({ ...secret, stringData } as KubeObject);
  if (refusal) throw invalid(refusal);
  if (!stringData) return secret as KubeObject;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text ?? "").toString("base64")]);
  return { ...(secret as KubeObject), data: { ...(secret.data as object), ...Object.fromEntries(encoded) } };
}

function invalid(message: string): Problem {
  return new Problem("InvalidManifest", message);
}
