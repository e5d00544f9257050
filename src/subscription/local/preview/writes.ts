import { resourceQuotas } from "../../../api/builtin.ts";
import { groupBy } from "../../../api/collections.ts";
import { valueAt } from "../../../api/field-path.ts";
import type { InventoryEntry } from "../../../api/inventory.ts";
import { describeRef, type KubeObject, type Resource, refKey } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import type { DryRunRecord, DryRunWrite } from "../../../apply/dry-run.ts";
import { withSettledLists } from "../../../apply/fields/empty-lists.ts";
import { type ApplyFailure, isFailure, type Outcome } from "../../../apply/result.ts";
import { holdsSecrets } from "../../../apply/rules/confidential.ts";
import type { Declared } from "../../../apply/rules/declaration.ts";
import { markOn } from "../../../apply/rules/ownership.ts";
import { safeToShow } from "../../../apply/sync/rejection.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { hasStatus, missingRightIn } from "../../../kube/errors.ts";
import { describeOrigin } from "../../../manifest/manifest.ts";
import { fieldDiffs } from "../../plan/field-diffs.ts";
import { identityOf, type PlannedChange } from "../../plan/plan.ts";
import type { Supplier } from "../../plan/suppliers.ts";
import { findNewRule, findPrerequisite, type ObjectStep, ruleChanges } from "./prerequisites.ts";
import { type Excess, findAllocationClashes, findQuotaExcesses, growthOf } from "./quotas.ts";

/** What a dry run has found, and what is needed to read it. Maps are by `refKey`. */
export interface DryRunFacts {
  readonly record: DryRunRecord;
  readonly declared: ReadonlyMap<string, Declared>;
  /** The inventory as it was before. */
  readonly entries: ReadonlyMap<string, InventoryEntry>;
  /** Reads quotas and admission policies, with the rights of whoever runs the dry run. */
  readonly reader: KubeClient;
  /** The user that the Subscription applies as, if it names one. */
  readonly account: string | undefined;
  /** What other Subscriptions would write to this cluster by the same commit. */
  readonly suppliers?: readonly Supplier[];
  /** Why a failure will be over when the sync comes to it, if the caller knows that. */
  excuse?(outcome: Outcome): string | undefined;
}

/** One declared object's part in a plan. */
export interface PlannedWrite {
  readonly change: PlannedChange;
  readonly write?: DryRunWrite & ObjectStep;
}

const admissionPolicies: Resource = {
  group: "admissionregistration.k8s.io",
  version: "v1",
  kind: "ValidatingAdmissionPolicy",
  plural: "validatingadmissionpolicies",
  namespaced: false,
};

/** What the sync would make of each declared object, given that it stores what the dry run only tried. */
export async function planWrites(outcomes: readonly Outcome[], facts: DryRunFacts): Promise<PlannedWrite[]> {
  const planned = outcomes.flatMap((outcome) => planWrite(outcome, facts));
  const withPrerequisites = await excuseRejections(planned, facts);
  const rules = ruleChanges(stepsOf(withPrerequisites));
  const excesses = await findExcesses(stepsOf(withPrerequisites), facts);
  return withPrerequisites.map(({ change, write }): PlannedWrite => {
    if (!write || change.action === "fail") return { change };
    const excess = excesses.get(write);
    if (excess?.isCertain) return { change: failing(change, excess.message) };
    const rule = findNewRule(write, rules);
    const doubt = excess?.message ?? (rule && `it was tried without the change to ${describeRef(rule.ref)}`);
    return { change: { ...change, unchecked: change.unchecked ?? doubt }, write };
  });
}

/** The writes that would be stored. */
export function stepsOf(planned: readonly PlannedWrite[]): (DryRunWrite & ObjectStep)[] {
  return planned.flatMap(({ change, write }) => (write && change.action !== "fail" ? [write] : []));
}

/** The kind that parameterizes the admission policy which a denial names. */
export async function parameterKindFor(message: string, reader: KubeClient): Promise<string | undefined> {
  const name = /ValidatingAdmissionPolicy '([^']+)'/.exec(message)?.[1];
  const policy = name && (await reader.get(admissionPolicies, { name }).catch(() => undefined));
  return valueAt(policy, ["spec", "paramKind", "kind"]) as string | undefined;
}

function planWrite(outcome: Outcome, facts: DryRunFacts): PlannedWrite[] {
  const { record, declared, entries } = facts;
  const { ref, origin, verdict } = outcome;
  const key = refKey(ref);
  const own = declared.get(key);
  const common = { object: identityOf(ref), file: describeOrigin(origin), wave: own?.wave || undefined };
  const step = (write: DryRunWrite): DryRunWrite & ObjectStep => ({ ...write, wave: own?.wave ?? 0 });

  const unread = record.unread.get(key);
  if (own && unread) {
    const entry = entries.get(key);
    if (entry?.digest === own.digest) return [];
    const write = step({ ref, resource: own.resource, before: entry?.uid ? own.body : undefined, after: own.body });
    return [{ change: { ...common, action: entry?.uid ? "change" : "create", unchecked: unread }, write }];
  }
  if (isFailure(verdict)) {
    const rejected = record.rejected.get(key);
    return [planFailure({ ...outcome, verdict }, common, rejected && step(rejected), facts)];
  }
  if (verdict.state === "recreated") {
    const { denial, unchecked } = record.deletions.get(key) ?? {};
    const replaced = record.rejected.get(key);
    const change = { ...common, action: "change", message: verdict.message, unchecked } as const;
    const refusal = denial && own && `cannot delete it to create it again: ${withoutSecrets(denial, replaced)}`;
    return [refusal ? { change: failing(change, refusal) } : { change, write: replaced && step(replaced) }];
  }
  const tried = record.writes.get(key);
  if (!tried) return [];
  const write =
    tried.before && own ? { ...tried, after: withSettledLists(tried.before, own.body, tried.after) } : tried;
  const message = { adopted: "taken over in place", repaired: "repairs drift" }[verdict.state as string];
  const change = { ...common, ...describeWrite(write, record, own?.body), message, unchecked: write.unchecked };
  return change.fields?.length === 0 ? [] : [{ change, write: step(write) }];
}

function planFailure(
  outcome: Outcome & { verdict: ApplyFailure },
  common: Pick<PlannedChange, "object" | "file" | "wave">,
  rejected: PlannedWrite["write"],
  { record, account, excuse }: DryRunFacts,
): PlannedWrite {
  const { state, reason } = outcome.verdict;
  const message = withoutSecrets(outcome.verdict.message, rejected);
  const unchecked = excuse?.(outcome) ?? (record.isVerification ? undefined : missingRightIn(message, account));
  if (unchecked) return { change: { ...common, action: "change", unchecked } };
  const isRejection = reason === "ApplyFailed" || reason === "Forbidden" || reason === "ImmutableField";
  return {
    change: { ...common, action: state === "failed" ? "fail" : "keep", message },
    write: isRejection ? rejected : undefined,
  };
}

/** Each excused object may in turn be what another was missing. */
async function excuseRejections(planned: readonly PlannedWrite[], facts: DryRunFacts): Promise<PlannedWrite[]> {
  const result = [...planned];
  const parameterKinds = new Map<PlannedChange, string | undefined>();
  for (const { change, write } of planned)
    if (write && change.action === "fail")
      parameterKinds.set(change, await parameterKindFor(change.message ?? "", facts.reader));

  const others = (facts.suppliers ?? []).map((each) => ({ ...each, wave: Number.NEGATIVE_INFINITY }));
  for (let steps: ObjectStep[] = [...stepsOf(planned), ...others]; steps.length > 0; ) {
    const excused: PlannedWrite[] = [];
    for (const [index, { change, write }] of result.entries()) {
      if (!write || change.action !== "fail") continue;
      const { message = "" } = change;
      const needed = findPrerequisite({ ...write, message, parameterKind: parameterKinds.get(change) }, steps);
      if (!needed) continue;
      const unchecked = `${describeRef(needed.ref)} goes first, and without that the server says: ${message}`;
      const isAdopted = write.before && markOn(write.before) !== markOn(write.after);
      const described = {
        ...describeWrite(write, facts.record, facts.declared.get(refKey(write.ref))?.body),
        message: isAdopted ? "taken over in place" : undefined,
      };
      result[index] = { change: { ...change, ...described, unchecked }, write };
      excused.push(result[index]);
    }
    steps = stepsOf(excused);
  }
  return result;
}

async function findExcesses(
  writes: readonly DryRunWrite[],
  { reader, declared }: DryRunFacts,
): Promise<Map<DryRunWrite, Excess>> {
  const excesses = findAllocationClashes(writes, ({ ref, after }) => declared.get(refKey(ref))?.body ?? after);
  for (const [namespace, all] of groupBy(writes, ({ ref }) => ref.namespace)) {
    const growing = all.filter((write) => growthOf(write).size > 0);
    if (!namespace || growing.length === 0) continue;
    try {
      const quotas = await reader.list(resourceQuotas, { namespace });
      for (const [write, excess] of findQuotaExcesses(all, quotas)) excesses.set(write, excess);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      const message = `quotas were not summed, as ${missingRightIn(error.message) ?? messageOf(error)}`;
      for (const write of growing.slice(1))
        if (!excesses.has(write)) excesses.set(write, { message, isCertain: false });
    }
  }
  return excesses;
}

/** To whoever asks for a verification, even "this value is the same" would confirm a guess at a secret. */
export function describeWrite(
  { before, after }: DryRunWrite,
  { isVerification }: DryRunRecord,
  declared?: KubeObject,
): Pick<PlannedChange, "action" | "fields"> {
  if (!before) return { action: "create" };
  const isWithheld = isVerification && holdsSecrets(before);
  return { action: "change", fields: isWithheld ? undefined : fieldDiffs(before, after, declared) };
}

/** The engine hides what the object declares. The server may also quote what it holds now, or what was kept of that. */
export function withoutSecrets(message: string, write: Omit<ObjectStep, "wave"> | undefined): string {
  if (!write?.before) return message;
  const { ref, before, after = before } = write;
  return [before, after].reduce((text, body) => safeToShow(text, { ref, body }), message);
}

function failing({ object, file, wave }: PlannedChange, message: string): PlannedChange {
  return { action: "fail", object, file, wave, message };
}
