import type { InventoryOwner } from "../api/inventory.ts";
import { fullName, type ObjectRef, refOf } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { Subscription } from "../api/subscription.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import { unlessAborted } from "../kube/concurrency.ts";
import { curatorsIn, destroyersAmong } from "./destruction.ts";
import type { Claims, Declares } from "./ownership/claims.ts";
import { namespaceOf } from "./ownership/claims.ts";
import type { TrustOptions } from "./ownership/trust.ts";
import { Rights } from "./ownership/trust.ts";
import { suspectsIn } from "./render/damaged-files.ts";
import { Rendering } from "./render/rendering.ts";
import { settingsDigest } from "./settings.ts";
import type { SourcePosition } from "./source/position.ts";
import type { TrackerOptions } from "./source/tracker.ts";
import { type ReadResult, type RenderedRevision, Tracker } from "./source/tracker.ts";
import type { RenderTarget } from "./source/variants.ts";
import { Variants } from "./source/variants.ts";

export interface RuntimeOptions extends Omit<TrackerOptions, "isTrusted" | "enforcedRevision" | "rights"> {
  readonly trust: TrustOptions;
}

/** How long another Subscription waits for this one to finish reading its source. */
const catchUpTimeout = 2000;

/** One Subscription as this process knows it: its settings, its rights and its revisions. A restart rebuilds all of it. */
export class SubscriptionRuntime implements Claims {
  readonly key: string;
  readonly tracker: Tracker;
  readonly variants: Variants;
  readonly trust: TrustOptions;
  readonly releaseMirror: string | undefined;
  #subscription: Subscription;
  #settingsDigest: string;
  #rights: Rights;
  #enforced: RenderedRevision | undefined;
  #previous: RenderedRevision | undefined;
  #restoredAfter: ReadResult | undefined;
  #readyFor: ReadResult | undefined;
  #isHealthy = false;

  /** Nothing is read until `reload`. */
  constructor(subscription: Subscription, { trust, ...options }: RuntimeOptions) {
    this.key = fullName(subscription.metadata);
    this.trust = trust;
    this.releaseMirror = options.environment.releaseMirror;
    this.#subscription = subscription;
    this.#settingsDigest = settingsDigest(subscription);
    this.#rights = Rights.of(subscription, trust);
    this.tracker = new Tracker({
      ...options,
      isTrusted: () => this.#rights.trusted,
      rights: () => this.#rights,
      enforcedRevision: () => this.#enforced?.revision,
    });
    this.variants = new Variants(this.tracker);
  }

  get subscription(): Subscription {
    return this.#subscription;
  }

  get rights(): Rights {
    return this.#rights;
  }

  /** The last good revision, to which the clusters are held while a newer one cannot be applied. */
  get enforced(): RenderedRevision | undefined {
    return this.#enforced;
  }

  /** Takes in a newer copy of the Subscription. Returns whether a user changed its settings. */
  update(subscription: Subscription): boolean {
    const digest = settingsDigest(subscription);
    const isEdited = digest !== this.#settingsDigest;
    this.#settingsDigest = digest;
    this.#subscription = subscription;
    if (isEdited) this.#rights = Rights.of(subscription, this.trust);
    return isEdited;
  }

  /** Reads the source again, starting with a fresh check of its refs. */
  reload(): void {
    this.tracker.follow(this.#subscription);
  }

  /**
   * Whether the inventory may hold a newer revision than this process has read, as when another hub wrote it. Pruning
   * would then delete what that revision added. Any check of the source since the inventory was loaded settles it.
   */
  mayLagBehind({ checkpoint: { source }, loadedAt }: Inventory): boolean {
    const { attempt, position } = this.tracker;
    if (!source || !attempt?.rendered || !position) return false;
    return source !== attempt.rendered.source && position.checkedAt < loadedAt;
  }

  enforce(rendered: RenderedRevision): void {
    this.#previous = this.#enforced;
    this.#enforced = rendered;
  }

  /** The enforced revision may differ from the one before it. This costs no hash. */
  get hasOtherObjects(): boolean {
    return this.#previous !== undefined && this.#previous.rendering !== this.#enforced?.rendering;
  }

  /** After a restart the last good revision has to be rendered again. Resolves to whether `restore` could do that. */
  async restoreEnforced(restore: () => Promise<RenderedRevision | undefined>): Promise<boolean> {
    const { attempt } = this.tracker;
    // Once for each read of the source, since it may need a fetch.
    if (this.#restoredAfter === attempt) return false;
    this.#restoredAfter = attempt;
    const rendered = await restore();
    this.#enforced ??= rendered;
    return rendered !== undefined;
  }

  /** Notes for which read of the source the Subscription is Ready, if any. Returns whether that is news. */
  setReady(attempt: ReadResult | undefined, isHealthy = false): boolean {
    const isNews = this.#readyFor !== attempt || (attempt !== undefined && this.#isHealthy !== isHealthy);
    this.#readyFor = attempt;
    this.#isHealthy = isHealthy;
    return isNews;
  }

  get isHealthy(): boolean {
    return this.#isHealthy;
  }

  get isReady(): boolean {
    return !this.tracker.isLoading && this.#readyFor !== undefined && this.#readyFor === this.tracker.attempt;
  }

  get position(): SourcePosition | undefined {
    return this.tracker.position;
  }

  get previous(): Claims["previous"] {
    return this.#previous && { revision: this.#previous.revision, declares: this.#declaredIn(this.#previous) };
  }

  async catchUp(): Promise<void> {
    if (!this.tracker.isLoading) return;
    await unlessAborted(this.tracker.settled(), AbortSignal.timeout(catchUpTimeout)).catch(() => {});
  }

  mayDeclare(ref: ObjectRef, cluster?: string): boolean {
    const { attempt, isOutdated } = this.tracker;
    if (isOutdated || !attempt?.rendered || attempt.problem) return true;
    // Until the revision has been accepted, a suspect file may be a damaged copy of the one that declared the object.
    const isDoubtful =
      attempt.rendered !== this.#enforced && suspectsIn(this.variants.merged(attempt.rendered)).length > 0;
    const { spec, rendering } = attempt.rendered;
    const variant = cluster && this.variants.knownFor(attempt.rendered, cluster);
    if (variant instanceof Problem) return true;
    const isUnrendered = cluster && rendering.isPartial ? !variant : this.variants.known(attempt.rendered).length === 0;
    const awaitsVariants = spec.cluster && rendering.variesByCluster && isUnrendered;
    return (
      isDoubtful ||
      Boolean(awaitsVariants && !this.#enforced) ||
      this.#declaredIn(attempt.rendered, awaitsVariants ? this.#enforced : undefined)(ref, cluster)
    );
  }

  isKnownToLack(position: SourcePosition | undefined, refs: readonly ObjectRef[]): boolean {
    const rendered = this.tracker.renderedAt(position);
    if (!rendered || (rendered.spec.cluster && rendered.rendering.variesByCluster)) return false;
    const renderings = [rendered.rendering, ...this.variants.known(rendered)];
    return !refs.some((ref) => renderings.some((each) => each.named(ref).length > 0));
  }

  async declaredAt(
    position: SourcePosition | undefined,
    clusters: readonly RenderTarget[],
  ): ReturnType<Claims["declaredAt"]> {
    await this.catchUp();
    const found = await this.tracker.renderAt(position);
    const ahead = found === "unknown" ? undefined : found;
    const newest = ahead ?? this.tracker.attempt?.rendered;
    let isUnreadable = found === "unknown" || ahead?.rendering.problem !== undefined;
    if (newest?.spec.cluster && newest.rendering.variesByCluster) {
      for (const cluster of clusters) {
        const variant = await this.variants.for(newest, cluster).catch(() => undefined);
        isUnreadable ||= ahead !== undefined && !(variant instanceof Rendering);
      }
    }
    const revisions = [newest, newest && !newest.rendering.problem ? undefined : this.#enforced];
    return { declares: this.#declaredIn(...revisions), identities: () => this.#identitiesIn(revisions), isUnreadable };
  }

  async declaredBefore(position: SourcePosition | undefined, revision: string): Promise<Declares> {
    return this.#declaredIn(await this.tracker.renderEarlier(position, revision));
  }

  async destroysSince(position: SourcePosition | undefined, revision: string): Promise<ObjectRef[]> {
    const namedIn = ({ rendering }: RenderedRevision): ObjectRef[] =>
      destroyersAmong(curatorsIn(rendering)).map(({ ref }) => ref);
    await this.catchUp();
    const ahead = await this.tracker.renderAt(position);
    if (!ahead || ahead === "unknown" || namedIn(ahead).length === 0) return [];
    const earlier = await this.tracker.renderEarlier(position, revision);
    const before = new Set(namedIn(earlier ?? ahead).map(fullName));
    return namedIn(ahead).filter((ref) => !before.has(fullName(ref)));
  }

  #declaredIn(...revisions: (RenderedRevision | undefined)[]): Declares {
    const renderings = this.#renderingsOf(revisions);
    const renderingsFor = (cluster: string): Rendering[] =>
      revisions.flatMap((each) => {
        const variant = each && this.variants.knownFor(each, cluster);
        return variant instanceof Rendering ? [variant] : this.#renderingsOf([each]);
      });
    return (ref, cluster) =>
      (cluster ? renderingsFor(cluster) : renderings).some((each) => this.#rights.placesAt(each.named(ref), ref));
  }

  /** Only a cluster knows a kind's scope, so each object is listed in every namespace that it could get. */
  #identitiesIn(revisions: readonly (RenderedRevision | undefined)[]): ObjectRef[] {
    const stated = this.#renderingsOf(revisions).flatMap(({ manifests }) =>
      manifests.map(({ object }) => refOf(object)),
    );
    return stated.flatMap((ref) =>
      Array.from(new Set([ref.namespace, namespaceOf(this), ""]), (namespace) => ({ ...ref, namespace })),
    );
  }

  #renderingsOf(revisions: readonly (RenderedRevision | undefined)[]): Rendering[] {
    return revisions.flatMap((each) => (each ? [each.rendering, ...this.variants.known(each)] : []));
  }
}

export function inventoryOwner({ metadata }: Subscription): InventoryOwner {
  return { kind: "Subscription", namespace: metadata.namespace ?? "", name: metadata.name };
}
