import { withValueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { groupKind, type KubeObject, type ObjectRef, refKey, refOf, splitApiVersion } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Reason } from "../../api/reasons.ts";
import { describeOrigin, type Manifest, type Origin } from "../../manifest/manifest.ts";
import type { ReleaseRecords } from "../hooks/release.ts";
import { checkedBodyOf } from "../rules/declaration.ts";
import { definesKind, isContainer, isCrd, isNamespace } from "../rules/kinds.ts";
import { type Turn, waveOf } from "../rules/waves.ts";
import { workLimits } from "./packing.ts";
import type { RemoteKind, RemoteKinds } from "./remote-kind.ts";
import type { Work, WorkExecutor } from "./work.ts";
import { protectedContainerPath, WorkManifest } from "./work-manifest.ts";

/** What turns one owner's manifests into the content of works. */
export interface WorkPolicy {
  /** The ownership mark that goes on every object. */
  readonly owner: string;
  readonly executor: WorkExecutor | undefined;
  readonly kinds: RemoteKinds;
  readonly guardedKinds?: readonly string[];
  /** As a policy's, but the scope of a kind may be unknown. */
  place(object: KubeObject, namespaced: boolean | undefined): { namespace: string } | { refusal: string };
}

/** A manifest that cannot go into a work. */
export interface Refusal {
  readonly ref: ObjectRef;
  readonly origin: Origin;
  readonly wave: number;
  readonly reason: Reason;
  readonly message: string;
}

/** An unchanged file gives the same Manifest, so its object is marked and hashed only once. */
export type WorkManifestCache = WeakMap<Manifest, WorkManifest | Problem>;

export interface ReleaseOrder {
  readonly records: ReleaseRecords;
  readonly turns: ReadonlyMap<Origin, Turn>;
}

/** All that one owner wants on one managed cluster. Clusters that are to get the same share one. */
export class DesiredObjects {
  readonly manifests = new Map<string, WorkManifest>();
  readonly refusals: Refusal[] = [];
  readonly executor: WorkExecutor | undefined;
  readonly guardedKinds: readonly string[] | undefined;
  readonly digest: string;
  /** How many objects are declared. */
  readonly size: number;
  /** How far the cluster is with each release. */
  readonly releases: ReleaseRecords;
  readonly #turns: ReleaseOrder["turns"];
  readonly #origins = new Map<string, Origin>();
  /** The manifests that may turn out to have no namespace, by the key that they would have then. */
  readonly #unscoped = new Map<string, WorkManifest>();

  constructor(sources: readonly Manifest[], policy: WorkPolicy, cache: WorkManifestCache, order?: ReleaseOrder) {
    this.releases = order?.records ?? {};
    this.#turns = order?.turns ?? new Map();
    for (const source of sources) {
      const manifest = cache.get(source) ?? toWorkManifest(source, policy);
      cache.set(source, manifest);
      const problem = manifest instanceof Problem ? manifest : this.#add(manifest, source.origin);
      if (problem) this.refusals.push(refusalOf(source, problem));
    }
    this.size = this.manifests.size;
    this.#protectContainers();
    // An account could not be expected to have the right to create them.
    const namespaces = policy.executor ? [] : new Set(Array.from(this.manifests.values(), ({ ref }) => ref.namespace));
    for (const implied of [...namespaces].filter(Boolean).map(WorkManifest.impliedNamespace))
      if (!this.manifests.has(implied.key)) this.manifests.set(implied.key, implied);
    this.executor = policy.executor;
    this.guardedKinds = policy.guardedKinds;
    this.digest = digestOf([Array.from(this.manifests.values(), ({ digest }) => digest), policy.executor]);
  }

  /** The manifest for the same object as one in a work, even if the hub has since learned or lost the kind's scope. */
  counterpartOf({ key, ref, kind }: WorkManifest): WorkManifest | undefined {
    const exact = this.manifests.get(key);
    if (exact || kind.namespaced) return exact;
    const likely = this.#unscoped.get(refKey({ ...ref, namespace: "" }));
    return (likely?.kind.namespaced ?? kind.namespaced) === undefined ? undefined : likely;
  }

  /**
   * Whose rights a work with these manifests must have. What was sent under an account was never checked here, so a
   * work that still carries any such object keeps an account.
   */
  executorFor(manifests: Iterable<WorkManifest>, works: readonly Pick<Work, "executor">[]): WorkExecutor | undefined {
    const former = works.find(({ executor }) => executor)?.executor;
    if (this.executor || !former) return this.executor;
    return [...manifests].some((manifest) => !manifest.isImplied && !this.counterpartOf(manifest)) ? former : undefined;
  }

  originOf(key: string): Origin | undefined {
    return this.#origins.get(key);
  }

  turnOf(key: string): Turn | undefined {
    return this.turnAt(this.#origins.get(key));
  }

  turnAt(origin: Origin | undefined): Turn | undefined {
    return origin && this.#turns.get(origin);
  }

  /** OCM's agent would delete a Namespace or a CRD, and with it an object that must stay. */
  #protectContainers(): void {
    const manifests = [...this.manifests.values()];
    const kept = manifests.filter(({ isOrphaned }) => isOrphaned);
    for (const { key, ref, body, kind, isOrphaned } of kept.length > 0 ? manifests : []) {
      const contains = (other: WorkManifest): boolean =>
        isNamespace(ref) ? other.ref.namespace === ref.name : isCrd(ref) && definesKind(body, other.ref);
      if (!isOrphaned && isContainer(ref) && kept.some(contains))
        this.manifests.set(key, WorkManifest.declare(withValueAt(body, protectedContainerPath, "true"), kind));
    }
  }

  #add(manifest: WorkManifest, origin: Origin): Problem | undefined {
    const first = this.#origins.get(manifest.key);
    if (first) return new Problem("DuplicateObject", `${describeOrigin(first)} declares it too; keep one`);
    this.manifests.set(manifest.key, manifest);
    this.#origins.set(manifest.key, origin);
    if (!manifest.kind.namespaced) this.#unscoped.set(refKey({ ...manifest.ref, namespace: "" }), manifest);
    return undefined;
  }
}

function refusalOf({ object, origin }: Manifest, { reason, message }: Problem): Refusal {
  return { ref: refOf(object), origin, wave: waveOf(object) ?? 0, reason, message };
}

function toWorkManifest({ object }: Manifest, { kinds, place, owner }: WorkPolicy): WorkManifest | Problem {
  const kind = kinds.get(groupKind(refOf(object))) as RemoteKind;
  const placement = place(object, kind.namespaced);
  if ("refusal" in placement) return new Problem("Refused", placement.refusal);
  try {
    const resource = { ...splitApiVersion(object.apiVersion), kind: object.kind, hasStatusSubresource: kind.hasStatus };
    const manifest = WorkManifest.declare(checkedBodyOf(object, resource, placement.namespace, owner), kind);
    if (manifest.bytes <= workLimits.mostBytes) return manifest;
    const message = `at ${manifest.bytes} bytes it is over the ${workLimits.mostBytes} that a ManifestWork can carry; make it smaller`;
    return new Problem("LimitExceeded", message);
  } catch (error) {
    return asProblem(error, "InvalidManifest");
  }
}
