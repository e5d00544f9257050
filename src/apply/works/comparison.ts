import type { ObjectRef } from "../../api/object.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import { type ObjectStatus, troubleIn, type Work } from "./work.ts";
import type { WorkManifest } from "./work-manifest.ts";

export interface Change {
  readonly wanted: WorkManifest;
  /** Absent for an object that no work carries yet. */
  readonly shipped: WorkManifest | undefined;
}

export interface ObjectTrouble extends ObjectStatus {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly wave: number;
}

/** How one cluster's works differ from what they should carry. Syncing and planning both start from this. */
export interface Comparison {
  readonly changes: readonly Change[];
  /** Shipped, and no longer wanted. */
  readonly leftovers: readonly WorkManifest[];
  /** Of the objects that are shipped as wanted. */
  readonly troubles: readonly ObjectTrouble[];
  /** How many declared objects the works carry. */
  readonly size: number;
  /** An object is in two works, on its way from one to the other. */
  readonly isMoving: boolean;
  readonly changesExecutor: boolean;
}

export function compare(parts: readonly Work[], consignment: DesiredObjects): Comparison {
  const shipped = new Map<string, { parcel: WorkManifest; part: Work }>();
  const leftovers = new Map<string, WorkManifest>();
  let [carried, size] = [0, 0];
  const staying = parts.filter(({ isDeleting }) => !isDeleting);
  for (const part of staying) {
    for (const parcel of part.parcels.values()) {
      const key = consignment.counterpartOf(parcel)?.key;
      if (!parcel.isImplied && !shipped.has(key ?? "") && !leftovers.has(parcel.key)) size++;
      if (key) shipped.set(key, { parcel, part });
      else leftovers.set(parcel.key, parcel);
      carried++;
    }
  }

  const changes: Change[] = [];
  const troubles: ObjectTrouble[] = [];
  for (const [key, wanted] of consignment.parcels) {
    const found = shipped.get(key);
    if (found?.parcel.digest !== wanted.digest || found.part.isEdited) changes.push({ wanted, shipped: found?.parcel });
    else {
      const trouble = troubleIn(found.part, key);
      if (trouble) troubles.push({ ...trouble, key, ref: wanted.ref, wave: wanted.wave });
    }
  }
  return {
    changes,
    leftovers: [...leftovers.values()],
    troubles,
    size,
    isMoving: carried > shipped.size + leftovers.size,
    changesExecutor: staying.some(
      ({ executor, parcels }) => executor?.name !== consignment.executorFor(parcels.values(), staying)?.name,
    ),
  };
}
