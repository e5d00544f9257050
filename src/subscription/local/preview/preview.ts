import { withValueAt } from "../../../api/field-path.ts";
import { describeRef, type KubeObject, refKey } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import type { AppliedSet, SyncRequest } from "../../../apply/applied-set.ts";
import type { DryRunRecord } from "../../../apply/dry-run.ts";
import { isFailure, type Outcome } from "../../../apply/result.ts";
import { waveOf } from "../../../apply/rules/waves.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { missingRightIn } from "../../../kube/errors.ts";
import { describeOrigin } from "../../../manifest/manifest.ts";
import type { Preview } from "../../destination.ts";
import { type PlannedChange, thisCluster } from "../../plan/plan.ts";
import { toleratingMissingRights, viewFromInventory } from "./missing-rights.ts";
import { planRemovals, postponedNote } from "./removals.ts";
import { type AwaitedObject, findAwaited } from "./unserved.ts";
import { type DryRunFacts, planWrites, stepsOf } from "./writes.ts";

export interface DryRunRequest extends SyncRequest, Pick<DryRunFacts, "excuse" | "suppliers"> {
  readonly signal?: AbortSignal;
}

/** Runs the real sync on one cluster. The request's policy must use the DryRunClient that keeps `record`. */
export async function dryRun(
  set: AppliedSet,
  request: DryRunRequest,
  record: DryRunRecord,
  cluster: Cluster,
): Promise<Preview> {
  try {
    return await preview(set, request, record, cluster);
  } catch (error) {
    throw missingRightIn(messageOf(error)) ? new Problem("Forbidden", messageOf(error), { cause: error }) : error;
  }
}

async function preview(
  set: AppliedSet,
  { excuse, suppliers = [], signal = new AbortController().signal, ...request }: DryRunRequest,
  record: DryRunRecord,
  { client: reader }: Cluster,
): Promise<Preview> {
  const { policy } = request;
  const entries = new Map(set.inventory.entries());
  const located = await set.select(request.manifests, policy);
  const awaited = findAwaited(located, policy, entries, suppliers);
  for (const { ref } of awaited) set.inventory.delete(refKey(ref));
  const isAwaited = ({ origin, ref, verdict }: Outcome): boolean =>
    isFailure(verdict) &&
    awaited.some((each) => each.manifest.origin === origin && each.ref.name === ref.name && each.ref.kind === ref.kind);

  const doubts = new Map<string, string>();
  const { outcomes, pruned } = await set.sync(
    {
      ...request,
      prune: request.prune && toleratingMissingRights(request.prune, doubts),
      preview: {
        viewInstead: (resource, error) =>
          viewFromInventory(resource, error, { entries: entries.values(), policy, record }),
      },
    },
    signal,
  );
  const facts = {
    record,
    declared: located.declared,
    entries,
    reader,
    account: policy.client.impersonating,
    excuse,
    suppliers,
  };
  const planned = await planWrites(
    outcomes.filter((outcome) => !isAwaited(outcome)),
    facts,
  );
  const steps = stepsOf(planned);
  const writes = [
    ...planned.map(({ change }) => change),
    ...awaited.map((each) => awaitedChange(each, entries.has(refKey(each.ref)))),
  ];
  const removals = pruned ? await planRemovals(pruned, steps, doubts, facts) : { changes: [], blocked: [] };

  // Nothing is pruned until everything has applied.
  const unapplied = writes.filter(({ action }) => action === "fail" || action === "keep");
  const stillDeclared = new Set(unapplied.map(({ object }) => `${object.kind} ${object.name}`));
  const made = unapplied.length > 0 ? [] : removals.changes;
  const postponed = (unapplied.length > 0 ? removals.changes : [])
    .filter(({ action, object }) => action !== "keep" && !stillDeclared.has(`${object.kind} ${object.name}`))
    .map(({ object }) => object);
  const hidden = made.flatMap(
    ({ action, object }) => (action === "change" && record.writes.get(refKey(object))?.after) || [],
  );
  return {
    groups: [{ clusters: [thisCluster], changes: [...writes, ...made] }],
    notes: [
      ...postponedNote([...postponed, ...removals.blocked]),
      ...driftNotes(outcomes, record),
      ...unreadNote(record),
    ],
    writes: {
      changed: [...steps.map(({ after }) => after), ...awaited.map(placedObject), ...hidden],
      removed: made.filter(({ action }) => action === "delete").map(({ object }) => object),
    },
  };
}

function awaitedChange({ manifest: { object, origin }, ref, why }: AwaitedObject, exists: boolean): PlannedChange {
  return {
    action: exists ? "change" : "create",
    object: ref,
    file: describeOrigin(origin),
    wave: waveOf(object) || undefined,
    unchecked: why,
  };
}

function placedObject({ manifest, ref }: AwaitedObject): KubeObject {
  return withValueAt(manifest.object, ["metadata", "namespace"], ref.namespace || undefined);
}

/** Drift that the sync would only report. */
function driftNotes(outcomes: readonly Outcome[], { unread }: DryRunRecord): string[] {
  return outcomes.flatMap(({ ref, verdict }) =>
    verdict.state === "drifted" && !unread.has(refKey(ref))
      ? [`${describeRef(ref)} has drifted, and is left so: ${verdict.message}`]
      : [],
  );
}

function unreadNote({ unread }: DryRunRecord): string[] {
  return Array.from(new Set(unread.values()), (why) => `${why}, so their fields and their drift are not shown`);
}
