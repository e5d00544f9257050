import { groupBy } from "../api/collections.ts";
import { describeRef, fullName } from "../api/object.ts";
import type { SubscriptionState } from "../api/subscription.ts";
import { count, firstFew } from "../api/text.ts";
import type { Deletion } from "../apply/rules/deletion-order.ts";
import { isGuarded, namesOf, pruneName } from "../apply/rules/deletion-order.ts";
import { isSubscription } from "../apply/rules/kinds.ts";

/** What waits for approval. */
export interface HeldDeletions {
  readonly why: string;
  /** Each object counts once for every cluster, cascades included. */
  readonly count: number;
  /** One line for each object. */
  readonly objects: readonly string[];
  /** What an approval of this list names. */
  readonly names: readonly string[];
}

const linesInStatus = 1000;
const clustersInLine = 10;

/** `covered` names what is held beside the guarded objects: by default, a prune. */
export function describeHeld(why: string, deletions: readonly Deletion[], covered = [pruneName]): HeldDeletions {
  const rows = rowsOf(deletions);
  return { why, count: rows.length, objects: linesOf(rows), names: [...new Set([...covered, ...namesOf(deletions)])] };
}

/** What would go with an object, for a plan. */
export interface Cascade {
  /** Each object counts once for every cluster. */
  readonly count: number;
  /** One line for each object. */
  readonly objects: readonly string[];
  /** The hub's own Subscriptions among them, as `namespace/name`. */
  readonly subscriptions: readonly string[];
}

export function describeCascade({ cascade = [] }: Deletion): Cascade | undefined {
  const rows = rowsOf(cascade);
  const subscriptions = rows.flatMap(({ deletion: { ref }, cluster }) =>
    isSubscription(ref) && !cluster ? [fullName(ref)] : [],
  );
  return rows.length > 0 ? { count: rows.length, objects: linesOf(rows), subscriptions } : undefined;
}

export function mergeHeld(a: HeldDeletions | undefined, b: HeldDeletions | undefined): HeldDeletions | undefined {
  if (!a || !b) return a ?? b;
  return {
    why: a.why,
    count: a.count + b.count,
    objects: [...a.objects, ...b.objects],
    names: [...a.names, ...b.names],
  };
}

export function heldStatusOf(held: HeldDeletions, revision: string): NonNullable<SubscriptionState["heldDeletions"]> {
  return capped(
    { revision, count: held.count, objects: [...held.objects], names: held.names.join(" ") },
    linesInStatus,
  );
}

export function capped<Held extends { objects: string[]; omitted?: number }>(held: Held, lines: number): Held {
  const omitted = (held.omitted ?? 0) + Math.max(0, held.objects.length - lines);
  return { ...held, objects: held.objects.slice(0, lines), omitted: omitted || undefined };
}

interface Row {
  readonly deletion: Deletion;
  readonly cluster: string | undefined;
  readonly parent: Deletion | undefined;
}

function rowsOf(deletions: readonly Deletion[], above?: Row): Row[] {
  return deletions.flatMap((deletion) => {
    const row = { deletion, cluster: deletion.cluster ?? above?.cluster, parent: above?.deletion };
    return [row, ...rowsOf(deletion.cascade ?? [], row)];
  });
}

/** Guarded objects come first, so that a list which is cut short still has them. */
function linesOf(rows: readonly Row[]): string[] {
  const sorted = rows.toSorted((a, b) => Number(isGuarded(b.deletion)) - Number(isGuarded(a.deletion)));
  const groups = groupBy(sorted, ({ deletion, parent, cluster }) =>
    [describeRef(deletion.ref), parent && describeRef(parent.ref), cluster === undefined].join(),
  );
  return Array.from(groups.values(), (places) => {
    const { deletion, parent } = places[0] as Row;
    const clusters = places.flatMap(({ cluster }) => cluster ?? []).sort();
    const names = firstFew(clusters, clustersInLine, ", ");
    const where = clusters.length > clustersInLine ? `${count(clusters.length, "cluster")} (${names})` : names;
    return `${describeRef(deletion.ref)}${where && ` on ${where}`}${parent ? `, with ${describeRef(parent.ref)}` : ""}`;
  });
}
