import { describeRef } from "../../api/object.ts";
import { count, firstFew, shortRevision, truncate } from "../../api/text.ts";
import { toYaml } from "../../manifest/print.ts";
import type { ClusterGroup, FieldDiff, Plan, PlannedChange } from "../../subscription/plan/plan.ts";
import type { Colour } from "../terminal.ts";

/** A line that starts with its sign, so that it reads as a diff with or without colour. */
export interface PlanLine {
  readonly text: string;
  readonly colour?: Colour;
}

/** The details of one Subscription. */
export interface Section {
  readonly heading: string;
  /** What the lines add up to, for when they are folded. */
  readonly totals?: string;
  readonly lines: readonly PlanLine[];
}

export const actionStyles: Record<PlannedChange["action"], { sign: string; colour: Colour; summary: string }> = {
  create: { sign: "+", colour: "green", summary: "to create" },
  change: { sign: "~", colour: "yellow", summary: "to change" },
  delete: { sign: "-", colour: "red", summary: "to delete" },
  destroy: { sign: "-", colour: "red", summary: "to destroy" },
  hold: { sign: "!", colour: "cyan", summary: "held for approval" },
  keep: { sign: "=", colour: "gray", summary: "kept" },
  fail: { sign: "x", colour: "red", summary: "failing" },
};

const maxValueLines = 40;

export function headingOf({ subscription, from, to }: Plan): string {
  return `${subscription}: ${shortRevision(from ?? "nothing")} -> ${shortRevision(to ?? "unknown")}`;
}

export function linesOf({ error, unchecked, groups, stages = [], hooks = [], notes }: Plan): PlanLine[] {
  const isUnchanged = (group: ClusterGroup): boolean =>
    group.changes.length === 0 && !group.error && !group.note && !group.unchecked;
  const steps = [
    ...hooks.filter(({ type }) => type === "prehook").map(({ name }) => `prehook ${name}`),
    ...stages.map(({ name, clusters }) => `stage ${name}: ${nameClusters(clusters)}`),
    ...hooks.filter(({ type }) => type === "posthook").map(({ name }) => `posthook ${name}`),
  ];
  return [
    ...(error ? [{ text: `x nothing would be applied: ${error}`, colour: "red" as const }] : []),
    ...(unchecked ? [{ text: `? not checked: ${unchecked}`, colour: "yellow" as const }] : []),
    ...groups.filter((group) => !isUnchanged(group)).flatMap(groupLines),
    ...groups
      .filter(isUnchanged)
      .map((group): PlanLine => ({ text: `No change on ${placeOf(group)}.`, colour: "gray" })),
    ...(steps.length > 0
      ? [{ text: "In this order:" }, ...steps.map((step, index) => ({ text: `  ${index + 1}. ${step}` }))]
      : []),
    ...notes.map((note): PlanLine => ({ text: `Note: ${note}`, colour: "gray" })),
  ];
}

export function nameClusters(clusters: readonly string[]): string {
  return clusters.length > 6
    ? `${count(clusters.length, "cluster")} (${firstFew(clusters, 6, ", ")})`
    : clusters.join(", ");
}

function placeOf({ clusters, note, verifiedOn, notVerified }: ClusterGroup): string {
  const verified = verifiedOn && (clusters.length > 1 ? `verified on ${verifiedOn}` : "verified");
  const remarks = [note, verified, notVerified && `not verified: ${notVerified}`].filter(Boolean).join("; ");
  return `${nameClusters(clusters)}${remarks && ` (${remarks})`}`;
}

function groupLines(group: ClusterGroup): PlanLine[] {
  const { changes, error, unchecked } = group;
  return [
    { text: `On ${placeOf(group)}${changes.length > 0 || error || unchecked ? ":" : "."}` },
    ...(unchecked ? [{ text: `? not checked: ${unchecked}`, colour: "yellow" as const }] : []),
    ...(error ? [{ text: `x ${error}`, colour: "red" as const }] : []),
    ...changes.flatMap(changeLines),
  ];
}

function changeLines(change: PlannedChange): PlanLine[] {
  const { action, object, file, wave, fields = [], message, cascade, unchecked } = change;
  const { sign, colour } = actionStyles[action];
  const place = [file, wave === undefined ? undefined : `wave ${wave}`].filter(Boolean).join(", ");
  const text = `${sign} ${action} ${describeRef(object)}${place ? ` (${place})` : ""}${message ? `: ${message}` : ""}`;
  const taken = (cascade?.objects ?? []).map((line) => ({ text: `${sign}     and with it ${line}`, colour }));
  const doubt = unchecked ? [{ text: `?     not checked: ${unchecked}`, colour: "gray" as const }] : [];
  return [{ text, colour }, ...doubt, ...taken, ...fields.flatMap(fieldLines)];
}

function fieldLines({ path, before, after }: FieldDiff): PlanLine[] {
  const [was, is] = withoutCommonEnds(valueLines(before), valueLines(after));
  const side = (sign: string, colour: Colour, lines: string[]): PlanLine[] => {
    const shown =
      lines.length > maxValueLines
        ? [...lines.slice(0, maxValueLines), `and ${lines.length - maxValueLines} more lines`]
        : lines;
    return shown.map((line) => ({ text: `${sign}       ${truncate(line, 400)}`, colour }));
  };
  return [{ text: `      ${path}` }, ...side("-", "red", was), ...side("+", "green", is)];
}

function valueLines(value: unknown): string[] {
  if (value === undefined) return [];
  if (value === "***") return [value];
  return (typeof value === "string" && value.includes("\n") ? value : toYaml(value).trimEnd()).split("\n");
}

/** Drops the lines that both values start and end with. */
function withoutCommonEnds(was: string[], is: string[]): [string[], string[]] {
  const shortest = Math.min(was.length, is.length);
  if (Math.max(was.length, is.length) < 2) return [was, is];
  let [head, tail] = [0, 0];
  while (head < shortest && was[head] === is[head]) head++;
  while (head + tail < shortest && was.at(-1 - tail) === is.at(-1 - tail)) tail++;
  return [was.slice(head, was.length - tail), is.slice(head, is.length - tail)];
}
