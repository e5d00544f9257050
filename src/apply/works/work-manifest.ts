import { valueAt, withValueAt } from "../../api/field-path.ts";
import { digestOf, toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { isRecord, type KubeObject, type ObjectRef, refKey, refOf } from "../../api/object.ts";
import { isProtected } from "../live/live-object.ts";
import { waveOf } from "../rules/declaration.ts";
import { withoutGenerated } from "../rules/generated-values.ts";
import type { RemoteKind } from "./remote-kind.ts";

/** One object as a ManifestWork carries it. */
export interface WorkManifest {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly kind: RemoteKind;
  readonly body: KubeObject;
  /** Also on the object, so that feedback says which declaration it is about. */
  readonly digest: string;
  readonly bytes: number;
  readonly wave: number;
  /** A Namespace that nothing declares. It is made if absent, and never deleted. */
  readonly isImplied: boolean;
  /** Taking it out of its work leaves it in the cluster. */
  readonly isOrphaned: boolean;
}

export const digestPath = ["metadata", "annotations", annotations.digest];
export const shelterPath = ["metadata", "annotations", annotations.shelters];
const implied = "implied";

export function wrap(body: KubeObject, kind: RemoteKind): WorkManifest {
  return unwrap(withValueAt(body, digestPath, digestOf([withoutGenerated(body), kind])), kind);
}

export function unwrap(body: KubeObject, kind: RemoteKind): WorkManifest {
  const ref = refOf(body);
  const digest = body.metadata.annotations?.[annotations.digest] ?? "";
  const isImplied = digest === implied;
  return {
    key: refKey(ref),
    ref,
    kind,
    body,
    digest,
    bytes: Buffer.byteLength(toJson(body)),
    wave: isImplied ? Number.MIN_SAFE_INTEGER : (waveOf(body) ?? 0),
    isImplied,
    isOrphaned: isImplied || isProtected(body) || valueAt(body, shelterPath) !== undefined,
  };
}

export function impliedNamespace(name: string): WorkManifest {
  const kind = { plurals: ["namespaces"], namespaced: false, hasStatus: false, expectsConditions: false };
  const metadata = { name, annotations: { [annotations.digest]: implied } };
  return unwrap({ apiVersion: "v1", kind: "Namespace", metadata }, kind);
}

const contents = new WeakMap<WorkManifest, string>();

/** A hash of the very bodies, which is the same once the server has sorted their keys. */
export function sealOf(parcels: readonly WorkManifest[]): string {
  const sorted = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(sorted);
    if (!isRecord(value)) return value;
    const keys = Object.keys(value).filter((key) => value[key] !== undefined);
    return keys.sort().map((key) => [key, sorted(value[key])]);
  };
  for (const parcel of parcels) if (!contents.has(parcel)) contents.set(parcel, digestOf(sorted(parcel.body)));
  return digestOf(parcels.map((parcel) => contents.get(parcel)));
}
