import { digestOf } from "../../api/json.ts";
import type { ObjectRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { type PruneLimit, reasonToHold } from "../../apply/rules/removal.ts";
import { type Comparison, compare } from "../../apply/works/comparison.ts";
import type { DesiredObjects } from "../../apply/works/desired-objects.ts";
import { newestStamp, type Work, type WorkProgress } from "../../apply/works/work.ts";
import type { WorksByCluster } from "../../apply/works/work-cache.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { HeirOf, Others } from "./other-owners.ts";
import { isAway, type Selection } from "./placement/selection.ts";
import type { Targets } from "./targets/targets.ts";

/** One cluster, what it has and what it should have. Syncing and planning both decide from this. */
export interface Site {
  readonly name: string;
  readonly cluster: ManagedCluster;
  readonly isAway: boolean;
  /** It is not in the decisions at present, so its works are left as they are. */
  readonly isKept: boolean;
  readonly parts: readonly Work[];
  readonly stamp: WorkProgress | undefined;
  /** Why nothing can be sent to this cluster. */
  readonly problem?: Problem;
  /** Absent when nothing can be made for it. */
  readonly gap?: Gap;
}

export interface Gap {
  readonly consignment: DesiredObjects;
  readonly found: Comparison;
  /** Wanted objects that another Subscription keeps there, by key, each with the message. */
  readonly conflicts: ReadonlyMap<string, string>;
  /** Of the objects that are new to these works, those that no other work carried. */
  readonly unclaimed: readonly string[];
  /** The leftovers that would really be deleted. */
  readonly deletions: readonly WorkManifest[];
  /** Why those need approval. */
  readonly hold: string | undefined;
  /** The leftovers that stay in the cluster when they leave the works. */
  readonly released: readonly WorkManifest[];
  /** The leftovers that wait for another Subscription to take them, each with the reason. */
  readonly awaited: ReadonlyMap<WorkManifest, string>;
  readonly sizeBefore: number;
}

export interface Survey {
  readonly selection: Selection;
  readonly targets: Targets;
  readonly shipped: WorksByCluster;
  readonly others: Others;
  readonly pruneLimit: PruneLimit | undefined;
}

const noParts: readonly Work[] = [];

export async function surveySites(survey: Survey): Promise<Site[]> {
  const { selection, targets, shipped, others } = survey;
  const kept = new Set(selection.kept);
  const compared = [...selection.selected, ...selection.kept].map((cluster) => {
    const { name } = cluster.metadata;
    const parts = shipped.get(name) ?? noParts;
    const site = {
      name,
      cluster,
      isAway: isAway(cluster),
      isKept: kept.has(cluster),
      parts,
      stamp: newestStamp(parts),
    };
    const target = unreadable(parts) ?? targets.byCluster.get(name);
    if (!target || target instanceof Problem) return { site: { ...site, problem: target } };
    return { site, consignment: target, found: compareOnce(parts, target) };
  });
  const leftovers = new Map(compared.flatMap(({ found }) => found?.leftovers ?? []).map(({ key, ref }) => [key, ref]));
  const heirOf = await others.heirs([...leftovers.values()]);
  const rivals = compared.flatMap(({ site, found }) =>
    newcomersIn(found).flatMap(({ key }) => others.rivalFor(site.name, key) ?? []),
  );
  const insists = await others.insistence(rivals);
  return compared.map(({ site, consignment, found }) =>
    found ? { ...site, gap: gapOf(site, consignment, found, { ...survey, heirOf, insists }) } : site,
  );
}

function newcomersIn(found: Comparison | undefined): WorkManifest[] {
  return (found?.changes ?? []).flatMap(({ wanted, shipped }) =>
    wanted.isImplied || shipped?.isImplied === false ? [] : [wanted],
  );
}

function unreadable(parts: readonly Work[]): Problem | undefined {
  const part = parts.find(({ label }) => !label);
  const remedy = "upgrade fleetsync, or restore its annotation fleetsync.io/shipment";
  return part && new Problem("InventoryUnreadable", `ManifestWork ${part.name} cannot be read; ${remedy}`);
}

const comparisons = new WeakMap<readonly Work[], { consignment: DesiredObjects; found: Comparison }>();

/** In a large fleet most clusters are as they were in the last reconcile. */
function compareOnce(parts: readonly Work[], consignment: DesiredObjects): Comparison {
  const known = comparisons.get(parts);
  if (known?.consignment === consignment) return known.found;
  const found = compare(parts, consignment);
  comparisons.set(parts, { consignment, found });
  return found;
}

function gapOf(
  { name, stamp }: Site,
  consignment: DesiredObjects,
  found: Comparison,
  { others, pruneLimit, heirOf, insists }: Survey & { heirOf: HeirOf; insists(work: Work, ref: ObjectRef): boolean },
): Gap {
  const conflicts = new Map<string, string>();
  const unclaimed: string[] = [];
  for (const { key, ref } of newcomersIn(found)) {
    const rival = others.rivalFor(name, key);
    if (!rival) unclaimed.push(key);
    else if (insists(rival, ref))
      conflicts.set(key, `it belongs to Subscription ${rival.owner}; remove it from one of the two`);
  }

  const deletions: WorkManifest[] = [];
  const released: WorkManifest[] = [];
  const awaited = new Map<WorkManifest, string>();
  for (const parcel of found.leftovers) {
    const heir = heirOf(name, parcel.key);
    if (parcel.isOrphaned || others.isTaken(name, parcel.key)) released.push(parcel);
    else if (heir) awaited.set(parcel, heir);
    else deletions.push(parcel);
  }
  const sizeBefore = Math.min(stamp?.size ?? found.size, found.size);
  const hold = reasonToHold(
    { refs: deletions.map(({ ref }) => ref), sizeBefore, declared: consignment.size },
    pruneLimit,
  );
  return { consignment, found, conflicts, unclaimed, deletions, hold, released, awaited, sizeBefore };
}

/** What an approval of these deletions is remembered by. */
export function holdIdOf({ deletions }: Gap): string {
  return digestOf(deletions.map(({ key }) => key).sort());
}

/** The sites, less the holds that have been approved. */
export function withApprovals(sites: readonly Site[], approved: readonly string[] = []): Site[] {
  const ids = new Set(approved);
  return sites.map((site) =>
    site.gap?.hold && ids.has(holdIdOf(site.gap)) ? { ...site, gap: { ...site.gap, hold: undefined } } : site,
  );
}

/** The leftovers that may leave the works. */
export function removableIn(gap: Gap): WorkManifest[] {
  return gap.hold ? [...gap.released] : [...gap.released, ...gap.deletions];
}

/** Whether the works are yet to be changed. */
export function hasWork(gap: Gap): boolean {
  const { changes, isMoving, changesExecutor } = gap.found;
  return changes.length > 0 || isMoving || changesExecutor || removableIn(gap).length > 0;
}

export function isFailing({ parts }: Site): boolean {
  return parts.some(({ troubles }) => [...(troubles?.values() ?? [])].some(({ state }) => state === "Failed"));
}
