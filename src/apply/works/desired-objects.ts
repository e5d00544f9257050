import { withValueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { groupKind, type KubeObject, type ObjectRef, refKey, refOf, splitApiVersion } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import { describeOrigin, type Manifest, type Origin } from "../../manifest/manifest.ts";
import { checkedBodyOf, waveOf } from "../rules/declaration.ts";
import { definesKind, isCrd, isNamespace } from "../rules/kinds.ts";
import { isContainer } from "../sync/containers.ts";
import { partLimits } from "./packing.ts";
import type { RemoteKind, RemoteKinds } from "./remote-kind.ts";
import type { Work } from "./work.ts";
import { impliedNamespace, shelterPath, type WorkManifest, wrap } from "./work-manifest.ts";

/** The account on the managed cluster whose rights limit a work. */
export interface Executor {
  readonly namespace: string;
  readonly name: string;
}

export interface Terms {
  /** The ownership mark that goes on every object. */
  readonly owner: string;
  readonly executor: Executor | undefined;
  readonly kinds: RemoteKinds;
  /** As a policy's, but the scope of a kind may be unknown. */
  place(object: KubeObject, namespaced: boolean | undefined): { namespace: string } | { refusal: string };
}

export interface Refusal {
  readonly ref: ObjectRef;
  readonly origin: Origin;
  readonly wave: number;
  readonly reason: string;
  readonly message: string;
}

/** All that one owner wants on one managed cluster. Clusters that are to get the same share one. */
export class DesiredObjects {
  readonly parcels = new Map<string, WorkManifest>();
  readonly refusals: Refusal[] = [];
  readonly executor: Executor | undefined;
  readonly digest: string;
  /** How many objects are declared. */
  readonly size: number;
  readonly #origins = new Map<string, Origin>();
  /** The parcels that may turn out to have no namespace, by the key that they would have then. */
  readonly #unscoped = new Map<string, WorkManifest>();

  constructor(manifests: readonly Manifest[], terms: Terms, wrapped: WeakMap<Manifest, WorkManifest | Problem>) {
    for (const manifest of manifests) {
      const parcel = wrapped.get(manifest) ?? parcelOf(manifest, terms);
      wrapped.set(manifest, parcel);
      const problem = parcel instanceof Problem ? parcel : this.#add(parcel, manifest.origin);
      if (problem) this.refusals.push(refusalOf(manifest, problem));
    }
    this.size = this.parcels.size;
    this.#shelter();
    // An account could not be expected to have the right to create them.
    const homes = terms.executor ? [] : new Set(Array.from(this.parcels.values(), ({ ref }) => ref.namespace));
    for (const home of [...homes].filter(Boolean).map(impliedNamespace))
      if (!this.parcels.has(home.key)) this.parcels.set(home.key, home);
    this.executor = terms.executor;
    this.digest = digestOf([Array.from(this.parcels.values(), ({ digest }) => digest), terms.executor]);
  }

  /** The parcel for the same object as a shipped one, even if the hub has since learned or lost the kind's scope. */
  counterpartOf({ key, ref, kind }: WorkManifest): WorkManifest | undefined {
    const exact = this.parcels.get(key);
    if (exact || kind.namespaced) return exact;
    const likely = this.#unscoped.get(refKey({ ...ref, namespace: "" }));
    return likely?.kind.namespaced === kind.namespaced ? undefined : likely;
  }

  /**
   * Whose rights a work with these parcels must have. What was shipped under an account was never checked here, so a
   * work that still carries any such object keeps an account.
   */
  executorFor(parcels: Iterable<WorkManifest>, parts: readonly Pick<Work, "executor">[]): Executor | undefined {
    const former = parts.find(({ executor }) => executor)?.executor;
    if (this.executor || !former) return this.executor;
    return [...parcels].some((parcel) => !parcel.isImplied && !this.counterpartOf(parcel)) ? former : undefined;
  }

  originOf(key: string): Origin | undefined {
    return this.#origins.get(key);
  }

  /** OCM's agent would delete a Namespace or a CRD, and with it an object that must stay. */
  #shelter(): void {
    const parcels = [...this.parcels.values()];
    const kept = parcels.filter(({ isOrphaned }) => isOrphaned);
    for (const { key, ref, body, kind, isOrphaned } of kept.length > 0 ? parcels : []) {
      const holds = (other: WorkManifest): boolean =>
        isNamespace(ref) ? other.ref.namespace === ref.name : isCrd(ref) && definesKind(body, other.ref);
      if (!isOrphaned && isContainer(ref) && kept.some(holds))
        this.parcels.set(key, wrap(withValueAt(body, shelterPath, "true"), kind));
    }
  }

  #add(parcel: WorkManifest, origin: Origin): Problem | undefined {
    const twin = this.#origins.get(parcel.key);
    if (twin) return new Problem("DuplicateObject", `${describeOrigin(twin)} declares it too; keep one`);
    this.parcels.set(parcel.key, parcel);
    this.#origins.set(parcel.key, origin);
    if (!parcel.kind.namespaced) this.#unscoped.set(refKey({ ...parcel.ref, namespace: "" }), parcel);
    return undefined;
  }
}

function refusalOf({ object, origin }: Manifest, { reason, message }: Problem): Refusal {
  return { ref: refOf(object), origin, wave: waveOf(object) ?? 0, reason, message };
}

function parcelOf(manifest: Manifest, { kinds, place, owner }: Terms): WorkManifest | Problem {
  const { object } = manifest;
  const kind = kinds.get(groupKind(refOf(object))) as RemoteKind;
  const placement = place(object, kind.namespaced);
  if ("refusal" in placement) return new Problem("Refused", placement.refusal);
  try {
    const resource = { ...splitApiVersion(object.apiVersion), kind: object.kind, hasStatusSubresource: kind.hasStatus };
    const parcel = wrap(checkedBodyOf(object, resource, placement.namespace, owner), kind);
    if (parcel.bytes <= partLimits.mostBytes) return parcel;
    const message = `at ${parcel.bytes} bytes it is over the ${partLimits.mostBytes} that a ManifestWork can carry; make it smaller`;
    return new Problem("LimitExceeded", message);
  } catch (error) {
    return asProblem(error, "InvalidManifest");
  }
}
