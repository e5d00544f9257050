import type { Delivery, DeliverySpec } from "../../../api/delivery.ts";
import type { KubeObject } from "../../../api/object.ts";
import { parseFullName, refKey, refOf } from "../../../api/object.ts";
import { isProtected } from "../../../apply/live/live-object.ts";
import { bodyOf } from "../../../apply/rules/declaration.ts";
import { guardsItself, isGuardedKind } from "../../../apply/rules/deletion-order.ts";
import { isCrd } from "../../../apply/rules/kinds.ts";
import type { GuardLimit } from "../../../apply/rules/prune-guard.ts";
import { recreationWarning } from "../../../apply/rules/recreation.ts";
import { scopeByCrd, usualScope } from "../../../apply/rules/scopes.ts";
import { refuseSecretKeys } from "../../../apply/rules/secret-keys.ts";
import { waveOf } from "../../../apply/rules/waves.ts";
import { notServed } from "../../../apply/sync/locate.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { describeOrigin } from "../../../manifest/manifest.ts";
import { placeObject } from "../../local/policy.ts";
import { Rights } from "../../ownership/trust.ts";
import { fieldDiffs } from "../../plan/field-diffs.ts";
import type { PlannedChange } from "../../plan/plan.ts";
import { expectKind, type Supplier } from "../../plan/suppliers.ts";
import type { ClusterDiff, Comparison, OtherClaims, SentObject } from "../cluster-state.ts";
import type { Fleet } from "../fleet.ts";
import { withValues } from "../targets/substitute.ts";
import type { ServedKinds } from "./cluster-infos.ts";
import { planDeliveryPrune } from "./compare.ts";

/** What the hub can tell of a cluster's objects from the Bundles alone. Plans and departures need that. */

export interface PlacedObject extends SentObject {
  readonly manifest: Manifest;
}

interface Refusal {
  readonly manifest: Manifest;
  readonly message: string;
  /** Present if its kind is not served: where it would go once it is. */
  place?(namespaced: boolean): ReturnType<typeof placeObject>;
}

export interface Placed {
  readonly objects: ReadonlyMap<string, PlacedObject>;
  /** The manifests that the agent would refuse. */
  readonly refusals: readonly Refusal[];
}

/** Gives each manifest the identity that it has on a cluster which serves `kinds`, as the agent would. */
export function placeManifests(
  manifests: readonly Manifest[],
  { subscription, settings }: Pick<DeliverySpec, "subscription" | "settings">,
  kinds: ServedKinds | undefined,
): Placed {
  const input = { rights: new Rights(parseFullName(subscription).namespace, settings), kindRules: settings };
  const crds = manifests.map(({ object }) => object).filter((object) => isCrd(refOf(object)));
  const objects = new Map<string, PlacedObject>();
  const refusals: Refusal[] = [];
  for (const manifest of manifests) {
    const { object } = manifest;
    const { apiVersion, kind } = object;
    const stated = refOf(object);
    const namespaced =
      kinds?.scopes.get(`${apiVersion}/${kind}`) ??
      scopeByCrd(crds, stated) ??
      (kinds ? undefined : usualScope(stated));
    const place = (isNamespaced: boolean): ReturnType<typeof placeObject> =>
      placeObject(input, object, { ...stated, namespaced: isNamespaced });
    if (namespaced === undefined) {
      refusals.push({ manifest, message: notServed(apiVersion, kind), place });
      continue;
    }
    const placement = place(namespaced);
    if ("refusal" in placement) {
      refusals.push({ manifest, message: placement.refusal });
      continue;
    }
    const ref = { ...stated, namespace: placement.namespace };
    const isGuarded = guardsItself(object) || isGuardedKind(ref, settings.guardedKinds);
    objects.set(refKey(ref), { key: refKey(ref), ref, isOrphaned: isProtected(object), isGuarded, manifest });
  }
  return { objects, refusals };
}

/** The objects that a Delivery declares, with their secret values redacted. Undefined if its Bundles cannot be read. */
export async function deliveredObjects(
  fleet: Fleet,
  delivery: Delivery,
  select = (manifests: readonly Manifest[]): readonly Manifest[] => manifests,
): Promise<Placed["objects"] | undefined> {
  const { spec, metadata } = delivery;
  const manifests = await fleet.bundles.read(delivery);
  if (!manifests) return undefined;
  return placeManifests(
    select(withValues(manifests, spec.values)),
    spec,
    fleet.deliveries.infoOf(metadata.namespace ?? "")?.kinds,
  ).objects;
}

export interface PredictionInput {
  /** What the cluster has been sent. Undefined if that cannot be read. */
  readonly current: ReadonlyMap<string, PlacedObject> | undefined;
  /** What its agent has already reported as undeclared. */
  readonly undeclared: readonly SentObject[];
  readonly sizeBefore: number | undefined;
  readonly desired: Placed;
}

/** For a plan: completes a comparison with what the agent is going to find, once it has the desired objects. */
export function withPrediction(
  comparison: Comparison,
  { current, undeclared, sizeBefore, desired }: PredictionInput,
  content?: ClusterDiff["content"],
): Comparison {
  const before = new Map<string, SentObject>([
    ...undeclared.map((each) => [each.key, each] as const),
    ...(current ?? []),
  ]);
  const added = [...desired.objects.values()].filter(({ key }) => !before.has(key));
  const removed = [...before.values()].filter(({ key }) => !desired.objects.has(key));

  const finish = (others: OtherClaims, limit: GuardLimit | undefined): ClusterDiff => {
    const describe = (object: PlacedObject): PlannedChange[] => {
      const { key, ref, manifest } = object;
      const common = { object: ref, file: describeOrigin(manifest.origin), wave: waveOf(manifest.object) || undefined };
      const refusal = others.conflictOver(object, manifest.object) ?? refuseSecretKeys(manifest.object);
      if (refusal) return [{ ...common, action: "fail", message: refusal }];
      const earlier = current?.get(key);
      if (!earlier) return before.has(key) ? [] : [{ ...common, action: "create" }];
      if (refuseSecretKeys(earlier.manifest.object)) return [{ ...common, action: "change", fields: [] }];
      const fields = fieldDiffs(comparable(earlier), comparable(object));
      return fields.length > 0
        ? [{ ...common, action: "change", fields, message: recreationWarning(manifest.object, object.isGuarded) }]
        : [];
    };
    const describeWrites = (supplied: readonly Supplier[] = []): PlannedChange[] => {
      const writes = [...desired.objects.values()].flatMap(describe);
      const suppliers = [...writes.map(({ object, wave = 0 }) => ({ ref: object, wave })), ...supplied];
      return [...writes, ...desired.refusals.map((refusal) => describeRefusal(refusal, suppliers, before))];
    };
    const guard = { sizeBefore: sizeBefore ?? before.size, declared: desired.objects.size, limit };
    const diff = comparison.finish(others, limit);
    const unreadable = "what some clusters were last sent cannot be read, so their objects are shown as new";
    return {
      ...diff,
      content,
      prune: planDeliveryPrune(removed, others, guard),
      notices: current ? [] : [unreadable],
      describeWrites,
    };
  };
  return { ...comparison, added, removed, finish };
}

function describeRefusal(
  { manifest: { object, origin }, message, place }: Refusal,
  suppliers: readonly Supplier[],
  sent: ReadonlyMap<string, SentObject>,
): PlannedChange {
  const file = describeOrigin(origin);
  const expected = place && expectKind(object, suppliers);
  const placement = expected ? place(expected.namespaced) : { refusal: message };
  if ("refusal" in placement) return { action: "fail", object: refOf(object), file, message: placement.refusal };
  const ref = { ...refOf(object), namespace: placement.namespace };
  const action = sent.has(refKey(ref)) ? "change" : "create";
  return { action, object: ref, file, wave: waveOf(object) || undefined, unchecked: expected?.why };
}

/** Without what the engine drops or decides by itself, such as a namespace that a cluster-scoped object states. */
function comparable({ ref, manifest: { object } }: PlacedObject): KubeObject {
  return bodyOf(object, { ...ref, hasStatusSubresource: true }, ref.namespace);
}
