import { cached } from "../../api/collections.ts";
import { refKey } from "../../api/object.ts";
import type { InventoryStore } from "../inventory/store.ts";
import type { PruneOptions } from "../policy.ts";
import { isFailure, type Outcome } from "../result.ts";
import {
  configUsedBy,
  type FindWorkload,
  isConfig,
  isRolledOut,
  isRolloutPaused,
  reasonToKeepConfig,
  stillRollingOut,
  workloadId,
} from "../rules/config-in-use.ts";
import type { Declared } from "../rules/declaration.ts";

/**
 * Records in the inventory which workloads use each ConfigMap and Secret, since a later revision no longer says so.
 * The options that it returns leave what `config-in-use.ts` keeps.
 */
export function keepConfigInUse(
  inventory: InventoryStore,
  declared: ReadonlyMap<string, Declared>,
  outcomes: readonly Outcome[],
  options: PruneOptions,
): PruneOptions {
  let byId: Map<string, Outcome> | undefined;
  const find: FindWorkload = (id) => {
    byId ??= new Map(outcomes.map((outcome) => [workloadId(outcome.ref), outcome]));
    const { ref, verdict } = byId.get(id) ?? {};
    const isPaused = ref && isRolloutPaused(declared.get(refKey(ref))?.body);
    return ref && verdict && { ref, hasRolledOut: !isPaused && !isFailure(verdict) && isRolledOut(verdict.health) };
  };

  const users = new Map<string, string[]>();
  for (const { ref, body } of declared.values())
    for (const key of configUsedBy(ref, body)) cached(users, key, () => []).push(workloadId(ref));
  for (const [key, entry] of inventory.entries()) {
    if (!isConfig(entry) || !(entry.usedBy || users.has(key))) continue;
    const usedBy = [...new Set([...(users.get(key) ?? []), ...stillRollingOut(entry.usedBy, find)])].sort();
    inventory.set({ ...entry, usedBy: usedBy.length > 0 ? usedBy : undefined });
  }

  return {
    ...options,
    async findNextOwners(refs) {
      const kept = refs.map(refKey).flatMap((key): [string, string][] => {
        const why = reasonToKeepConfig(inventory.get(key)?.usedBy, find);
        return why ? [[key, why]] : [];
      });
      return new Map([...kept, ...(await options.findNextOwners(refs))]);
    },
  };
}
