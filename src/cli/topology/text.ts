import { formatFieldPath } from "../../api/field-path.ts";
import { toJson } from "../../api/json.ts";
import { fullName } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import type { FieldChange } from "../../apply/fields/diff.ts";
import type { ObjectChange, TopologyEffect } from "../../controllers/topology/plan/effect.ts";
import { table } from "../terminal.ts";

const fieldsShown = 20;

/** One Cluster's table, then the fields that change, the machines that would be replaced, and what waits. */
export function effectLines(effect: TopologyEffect): string[] {
  const { cluster, changes, replacements, notes, problem, skippedPatches = [] } = effect;
  const isPartial = skippedPatches.length > 0;
  const name = `Cluster "${fullName(cluster)}"`;
  if (problem)
    return [cluster.name ? `${name} cannot be planned: ${problem}` : `No Cluster can be planned: ${problem}`];
  const rows = changes.map(({ ref, action }) => [ref.namespace, ref.kind, ref.name, action]);
  const replacementLines = replacements.map(
    ({ machines, why, later }) =>
      `Replaces the machines of ${machines}${later ? ", when its turn comes" : ""}: ${why}.`,
  );
  const sections = [
    changes.length > 0 ? table([["NAMESPACE", "KIND", "NAME", "ACTION"], ...rows]).split("\n") : [],
    changes.flatMap(detailLines),
    [
      ...(replacementLines.length === 0 && changes.length > 0 && !isPartial
        ? ["No machine is replaced."]
        : replacementLines),
      ...notes.map((note) => `Note: ${note}.`),
    ],
    isPartial
      ? [
          `This plan is partial: it leaves out the external patches ${skippedPatches.join(", ")}, and any inline patch that fails without them.`,
          "The real objects, and the machines that are replaced, may differ.",
        ]
      : [],
  ];
  return [
    changes.length > 0 ? `Changes for ${name}:` : `No changes detected for ${name}.`,
    ...sections.flatMap((lines) => (lines.length > 0 ? ["", ...lines.map((line) => `  ${line}`)] : [])),
  ];
}

function detailLines({ ref, replaces, fields }: ObjectChange): string[] {
  if (!replaces && fields.length === 0) return [];
  const rest = fields.length - fieldsShown;
  return [
    `${ref.kind} ${ref.name}${replaces ? `, in place of ${replaces}` : ""}:`,
    ...fields.slice(0, fieldsShown).map((field) => `  ${fieldLine(field)}`),
    ...(rest > 0 ? [`  and ${rest} more`] : []),
  ];
}

function fieldLine({ path, before, after }: FieldChange): string {
  const shown = (value: unknown): string => truncate(toJson(value), 160);
  if (before === undefined) return `+ ${formatFieldPath(path)}: ${shown(after)}`;
  if (after === undefined) return `- ${formatFieldPath(path)}: ${shown(before)}`;
  // Two long values may differ only past the point where they are cut.
  const [old, fresh] = [toJson(before), toJson(after)];
  let common = 0;
  while (common < old.length && old[common] === fresh[common]) common++;
  const from = (text: string): string =>
    truncate(common > 120 ? `...${text.slice(common - 40).toWellFormed()}` : text, 160);
  return `~ ${formatFieldPath(path)}: ${from(old)} -> ${from(fresh)}`;
}
