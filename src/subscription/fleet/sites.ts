import type { ObjectRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { type PruneLimit, reasonToHold } from "../../apply/prune-guard.ts";
import { type Comparison, compare } from "../../apply/works/comparison.ts";
import type { Consignment } from "../../apply/works/consignment.ts";
import type { Parcel } from "../../apply/works/parcel.ts";
import { isApplied, newestStamp, type Part, type Stamp, troubleIn } from "../../apply/works/part.ts";
import type { Shipped } from "../../apply/works/shipments.ts";
import { isAway, type Selection } from "./selection.ts";
import type { Targets } from "./targets.ts";

/** One cluster, what it has and what it should have. Syncing and planning both decide from this. */
export interface Site {
  readonly name: string;
  readonly cluster: ManagedCluster;
  readonly isAway: boolean;
  /** It is not in the decisions at present, so its works are left as they are. */
  readonly isKept: boolean;
  readonly parts: readonly Part[];
  readonly stamp: Stamp | undefined;
  /** Why nothing can be sent to this cluster. */
  readonly problem?: Problem;
  /** Absent when nothing can be made for it. */
  readonly gap?: Gap;
}

export interface Gap {
  readonly consignment: Consignment;
  readonly found: Comparison;
  /** Wanted objects that another Subscription keeps there, by key, each with the message. */
  readonly conflicts: ReadonlyMap<string, string>;
  /** The leftovers that would really be deleted. */
  readonly deletions: readonly Parcel[];
  /** Why those need approval. */
  readonly hold: string | undefined;
  /** The leftovers that stay in the cluster when they leave the works. */
  readonly released: readonly Parcel[];
  /** The leftovers that wait for another Subscription to take them, each with the reason. */
  readonly awaited: ReadonlyMap<Parcel, string>;
  readonly sizeBefore: number;
}

/** What one Subscription needs to know of the others. */
export interface Neighbours {
  worksOn(cluster: string): readonly Part[];
  stillDeclares(owner: string, ref: ObjectRef): boolean;
  /** Gives a function that says why an object on a cluster must be left for another, if it must. */
  findHeirs(refs: readonly ObjectRef[]): Promise<(cluster: string, key: string) => string | undefined>;
}

export interface Survey {
  readonly selection: Selection;
  readonly targets: Targets;
  readonly shipped: Shipped;
  readonly neighbours: Neighbours;
  readonly pruneLimit: PruneLimit | undefined;
}

const noParts: readonly Part[] = [];

export async function surveySites(survey: Survey): Promise<Site[]> {
  const { selection, targets, shipped, neighbours } = survey;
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
  const heirOf = leftovers.size > 0 ? await neighbours.findHeirs([...leftovers.values()]) : () => undefined;
  return compared.map(({ site, consignment, found }) =>
    found ? { ...site, gap: gapOf(site, consignment, found, survey, heirOf) } : site,
  );
}

function unreadable(parts: readonly Part[]): Problem | undefined {
  const part = parts.find(({ label }) => !label);
  const remedy = "upgrade fleetsync, or restore its annotation fleetsync.io/shipment";
  return part && new Problem("InventoryUnreadable", `ManifestWork ${part.name} cannot be read; ${remedy}`);
}

const comparisons = new WeakMap<readonly Part[], { consignment: Consignment; found: Comparison }>();

/** In a large fleet most clusters are as they were in the last reconcile. */
function compareOnce(parts: readonly Part[], consignment: Consignment): Comparison {
  const known = comparisons.get(parts);
  if (known?.consignment === consignment) return known.found;
  const found = compare(parts, consignment);
  comparisons.set(parts, { consignment, found });
  return found;
}

function gapOf(
  { name, stamp }: Site,
  consignment: Consignment,
  found: Comparison,
  { neighbours, pruneLimit }: Survey,
  heirOf: (cluster: string, key: string) => string | undefined,
): Gap {
  const others = found.changes.length + found.leftovers.length > 0 ? neighbours.worksOn(name) : [];
  const rivalFor = (key: string): Part | undefined =>
    others.find(({ parcels }) => parcels.get(key)?.isImplied === false);

  const conflicts = new Map<string, string>();
  for (const { wanted, shipped } of found.changes) {
    const rival = wanted.isImplied || shipped?.isImplied === false ? undefined : rivalFor(wanted.key);
    if (rival && !rival.isDeleting && neighbours.stillDeclares(rival.owner, wanted.ref))
      conflicts.set(wanted.key, `it belongs to Subscription ${rival.owner}; remove it from one of the two`);
  }

  const deletions: Parcel[] = [];
  const released: Parcel[] = [];
  const awaited = new Map<Parcel, string>();
  for (const parcel of found.leftovers) {
    const rival = rivalFor(parcel.key);
    const isTaken = rival && !rival.isDeleting && isApplied(troubleIn(rival, parcel.key));
    const heir = heirOf(name, parcel.key);
    if (parcel.isOrphaned || isTaken) released.push(parcel);
    else if (heir) awaited.set(parcel, heir);
    else deletions.push(parcel);
  }
  const sizeBefore = Math.min(stamp?.size ?? found.size, found.size);
  const hold = reasonToHold(
    { refs: deletions.map(({ ref }) => ref), sizeBefore, declared: consignment.size },
    pruneLimit,
  );
  return { consignment, found, conflicts, deletions, hold, released, awaited, sizeBefore };
}

/** The leftovers that may leave the works. */
export function removableIn({ deletions, hold, released }: Gap, isApproved: boolean): Parcel[] {
  return hold && !isApproved ? [...released] : [...released, ...deletions];
}

/** Whether the works are yet to be changed. */
export function hasWork(gap: Gap, isApproved: boolean): boolean {
  const { changes, isMoving, changesExecutor } = gap.found;
  return changes.length > 0 || isMoving || changesExecutor || removableIn(gap, isApproved).length > 0;
}

export function isFailing({ parts }: Site): boolean {
  return parts.some(({ troubles }) => [...(troubles?.values() ?? [])].some(({ state }) => state === "Failed"));
}
