import { groupBy } from "../../api/collections.ts";
import { describeRef } from "../../api/object.ts";
import { count, firstFew, truncate } from "../../api/text.ts";
import { rulesFor } from "../../apply/rules/kinds.ts";
import {
  actions,
  type ClusterGroup,
  hasChanges,
  hasErrors,
  type Plan,
  type PlannedChange,
  thisCluster,
} from "../../subscription/plan/plan.ts";
import { actionStyles, nameClusters, type PlanLine } from "./text.ts";

/** Of each part of the summary. The details have the rest. */
const maxLines = 20;
const maxLineLength = 300;

/** Whether a plan has more to show than a line of the summary. */
export function hasDetails(plan: Plan): boolean {
  if (plan.alreadyFailing) return false;
  return hasErrors(plan) || plan.hooks !== undefined || plan.groups.some(({ changes }) => changes.length > 0);
}

export function headlineOf(plans: readonly Plan[]): string {
  const totals = totalsOf(plans);
  return totals ? `Plan: ${totals}.` : "No changes.";
}

/** Each object counts once for every cluster. Empty if nothing would happen. */
export function totalsOf(all: readonly Plan[]): string {
  const plans = all.filter(({ alreadyFailing }) => !alreadyFailing);
  const groups = plans.flatMap((plan) => plan.groups);
  const weighted = groups.flatMap(({ clusters, changes }) =>
    changes.map(({ action, cascade }) => ({ action, weight: clusters.length * (1 + (cascade?.count ?? 0)) })),
  );
  const byAction = groupBy(weighted, ({ action }) => action);
  const errors = [...plans, ...groups].filter(({ error }) => error).length;
  const parts = actions.flatMap((action) => {
    const total = byAction.get(action)?.reduce((sum, { weight }) => sum + weight, 0);
    return total ? [`${total} ${actionStyles[action].summary}`] : [];
  });
  const hooks = plans.flatMap((plan) => plan.hooks ?? []).length;
  if (hooks > 0) parts.push(`${count(hooks, "hook")} to run`);
  if (errors > 0) parts.push(count(errors, "error"));
  const unchecked = plans.filter((plan) => plan.unchecked || plan.groups.some((group) => group.unchecked)).length;
  if (unchecked > 0) parts.push(`${count(unchecked, "Subscription")} not checked`);
  return parts.join(", ");
}

/** What a reviewer must not miss, the least reversible first. */
export function summaryLines(plans: readonly Plan[], notes: readonly string[] = []): PlanLine[] {
  const proposed = plans.filter(({ alreadyFailing }) => !alreadyFailing);
  const changes = proposed.flatMap(changesIn);
  // Guarded kinds first, so that a list which is cut short still has the claims and the clusters.
  const listed = (action: PlannedChange["action"]): PlanLine[] =>
    changes
      .filter(({ change }) => change.action === action)
      .toSorted((a, b) => Number(isGuarded(b)) - Number(isGuarded(a)))
      .map(changeLine);
  const detailed = plans.length > 1 ? plans.filter(hasDetails) : [];
  const parts: PlanLine[][] = [
    listed("destroy"),
    listed("delete"),
    listed("hold"),
    [...proposed.flatMap(errorLines), ...listed("fail")],
    [...uncheckedChanges(changes), ...proposed.flatMap(uncheckedLines)],
    unverifiedLines(proposed),
    detailed.map((plan) => ({ text: `${plan.subscription}: ${totalsOf([plan])}` })),
    plans.length > 1 ? unchangedLines(plans) : [],
    plans.filter(({ alreadyFailing }) => alreadyFailing).map(alreadyFailingLine),
  ];
  return [...parts.flatMap(capped), ...notes.map(noteLine)];
}

/** For a plan against a hub, which could have asked the agents. */
export function untriedNotes(plans: readonly Plan[]): string[] | undefined {
  const isUntried = ({ clusters, changes, verifiedOn, notVerified }: ClusterGroup): boolean =>
    changes.length > 0 && !clusters.includes(thisCluster) && !verifiedOn && !notVerified;
  const note = "no managed cluster has checked these changes; --verify has their agents try them";
  return plans.some(({ groups }) => groups.some(isUntried)) ? [note] : undefined;
}

interface PlacedChange {
  readonly subscription: string;
  readonly clusters: readonly string[];
  readonly change: PlannedChange;
}

/** Groups that differ in something else may share a change, which is listed once. */
function changesIn({ subscription, groups }: Plan): PlacedChange[] {
  const all = groups.flatMap(({ clusters, changes }) => changes.map((change) => ({ subscription, clusters, change })));
  const alike = groupBy(all, ({ change: { action, object, message, cascade, unchecked } }) =>
    [action, object.group, describeRef(object), message, cascade?.count, unchecked].join("\n"),
  );
  return Array.from(alike.values(), (same) => ({
    ...(same[0] as PlacedChange),
    clusters: same.flatMap(({ clusters }) => clusters),
  }));
}

function isGuarded({ change }: PlacedChange): boolean {
  return Boolean(rulesFor(change.object).guarded);
}

function changeLine({ subscription, clusters, change: { action, object, cascade, message } }: PlacedChange): PlanLine {
  const { sign, colour } = actionStyles[action];
  const taken = cascade ? `, with ${count(cascade.count, "more object")}` : "";
  const why = action === "fail" && message ? `: ${message}` : "";
  return {
    text: `${sign} ${action} ${describeRef(object)} on ${nameClusters(clusters)}${taken} (${subscription})${why}`,
    colour,
  };
}

function errorLines({ subscription, error, groups }: Plan): PlanLine[] {
  const ofGroups = groups.flatMap((group) =>
    group.error ? [`x ${subscription} on ${nameClusters(group.clusters)}: ${group.error}`] : [],
  );
  return [...(error ? [`x ${subscription}: ${error}`] : []), ...ofGroups].map((text) => ({ text, colour: "red" }));
}

function uncheckedLines({ subscription, unchecked, groups }: Plan): PlanLine[] {
  const ofGroups = groups.flatMap((group) =>
    group.unchecked ? [`? ${subscription} is not checked on ${nameClusters(group.clusters)}: ${group.unchecked}`] : [],
  );
  const own = unchecked ? [`? ${subscription} is not checked: ${unchecked}`] : [];
  return [...own, ...ofGroups].map((text) => ({ text, colour: "yellow" }));
}

/** By reason, since one old agent concerns every Subscription of its cluster. */
function unverifiedLines(plans: readonly Plan[]): PlanLine[] {
  const groups = plans.flatMap((plan) => plan.groups).filter(({ notVerified }) => notVerified);
  return Array.from(
    groupBy(groups, ({ notVerified }) => notVerified),
    ([why, alike]) => ({
      text: `? not verified on ${nameClusters([...new Set(alike.flatMap(({ clusters }) => clusters))])}: ${why}`,
      colour: "yellow",
    }),
  );
}

function uncheckedChanges(changes: readonly PlacedChange[]): PlanLine[] {
  const total = changes.reduce((sum, { change, clusters }) => sum + (change.unchecked ? clusters.length : 0), 0);
  return total > 0 ? [{ text: `? ${count(total, "change")} not checked by the server`, colour: "yellow" }] : [];
}

function unchangedLines(plans: readonly Plan[]): PlanLine[] {
  const unchanged = plans.filter(
    (plan) => !(hasDetails(plan) || hasChanges(plan) || plan.alreadyFailing || plan.deletedBy),
  );
  if (unchanged.length === 0) return [];
  const noted = unchanged
    .filter(({ notes, groups }) => notes.length > 0 || groups.some(({ note }) => note))
    .map(({ subscription }) => subscription);
  const more = noted.length > 0 ? ` To read the notes on ${firstFew(noted, 3, ", ")}, plan each by name.` : "";
  return [{ text: `${count(unchanged.length, "Subscription")} unchanged.${more}`, colour: "gray" }];
}

function alreadyFailingLine({ subscription, error, groups }: Plan): PlanLine {
  const failure = groups.flatMap(({ changes }) => changes).find(({ action }) => action === "fail");
  const why =
    error ??
    groups.find((group) => group.error)?.error ??
    (failure && `${describeRef(failure.object)}: ${failure.message}`);
  return noteLine(`${subscription} was already failing: ${why}`);
}

function noteLine(note: string): PlanLine {
  return { text: `Note: ${note}`, colour: "gray" };
}

function capped(lines: readonly PlanLine[]): PlanLine[] {
  const shown = lines
    .slice(0, maxLines)
    .map((line) => ({ ...line, text: truncate(line.text.replace(/\s+/g, " "), maxLineLength) }));
  const rest = lines.length - shown.length;
  return rest > 0 ? [...shown, { text: `  and ${rest} more`, colour: lines[0]?.colour }] : shown;
}
