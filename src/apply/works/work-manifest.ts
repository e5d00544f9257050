import { valueAt, withValueAt } from "../../api/field-path.ts";
import { digestOf, toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { isRecord, type KubeObject, type ObjectRef, refKey, refOf } from "../../api/object.ts";
import { isProtected } from "../live/live-object.ts";
import { deletesItself } from "../rules/convergence.ts";
import { guardsItself, isGuarded, isGuardedKind } from "../rules/deletion-order.ts";
import { withoutGenerated } from "../rules/generated-values.ts";
import { beforeAllWaves, waveOf } from "../rules/waves.ts";
import { fieldManagerPath, keepGeneratedPath } from "./fallbacks.ts";
import type { RemoteKind } from "./remote-kind.ts";

export const digestPath = ["metadata", "annotations", annotations.digest];
/** Marks a Namespace or a CRD that holds a protected object. */
export const protectedContainerPath = ["metadata", "annotations", annotations.shelters];
const implied = "implied";
const notPartOfRun = [["metadata", "labels"], digestPath, keepGeneratedPath, fieldManagerPath];

/** One object as a ManifestWork carries it. */
export class WorkManifest {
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
  #bodyDigest: string | undefined;

  /** For a body that already has its digest annotation. */
  constructor(body: KubeObject, kind: RemoteKind) {
    this.ref = refOf(body);
    this.key = refKey(this.ref);
    this.kind = kind;
    this.body = body;
    this.digest = body.metadata.annotations?.[annotations.digest] ?? "";
    this.bytes = Buffer.byteLength(toJson(body));
    this.isImplied = this.digest === implied;
    this.wave = this.isImplied ? beforeAllWaves : (waveOf(body) ?? 0);
    this.isOrphaned = this.isImplied || isProtected(body) || valueAt(body, protectedContainerPath) !== undefined;
  }

  isGuardedUnder(guardedKinds: readonly string[] | undefined): boolean {
    const { ref, body } = this;
    return !this.isImplied && isGuarded({ ref, isGuarded: guardsItself(body) || isGuardedKind(ref, guardedKinds) });
  }

  /** A Job that deletes itself. It has a work of its own, since an agent takes no edit to a work that is Complete. */
  get runsOnce(): boolean {
    return deletesItself(this);
  }

  /** Whether only labels differ. A Subscription passes its own on, and editing those must not run a Job again. */
  isSameRunAs(other: WorkManifest): boolean {
    const essenceOf = ({ body }: WorkManifest): string =>
      digestOf(
        withSortedKeys(notPartOfRun.reduce((rest, path) => withValueAt(rest, path, undefined), withoutGenerated(body))),
      );
    return essenceOf(this) === essenceOf(other);
  }

  static declare(body: KubeObject, kind: RemoteKind): WorkManifest {
    return new WorkManifest(withValueAt(body, digestPath, digestOf([withoutGenerated(body), kind])), kind);
  }

  static impliedNamespace(name: string): WorkManifest {
    const kind = { plurals: ["namespaces"], namespaced: false, hasStatus: false, expectsConditions: false };
    const metadata = { name, annotations: { [annotations.digest]: implied } };
    return new WorkManifest({ apiVersion: "v1", kind: "Namespace", metadata }, kind);
  }

  /** A hash of the whole bodies, generated values included. It is the same once the server has sorted their keys. */
  static checksum(manifests: readonly WorkManifest[]): string {
    for (const manifest of manifests) manifest.#bodyDigest ??= digestOf(withSortedKeys(manifest.body));
    return digestOf(manifests.map((manifest) => manifest.#bodyDigest));
  }
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return keys.sort().map((key) => [key, withSortedKeys(value[key])]);
}
