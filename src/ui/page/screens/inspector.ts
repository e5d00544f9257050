import { isTrouble, type Tone } from "../../model.ts";
import { h } from "../dom.ts";
import { badge, clusterLink, icon, message, revision, subscriptionLink } from "../parts.ts";
import { clusterGroupAt, type GridLine, subjectOf } from "./matrix.ts";

/** All that is known of the grid's current cell. */
export function inspector(row: GridLine, column: GridLine): Element {
  const clusterGroup = clusterGroupAt(row, column);
  const [subscription] = [row, column].flatMap((line) => ("subscription" in line ? line.subscription : []));
  const [cluster] = [row, column].flatMap((line) => ("cluster" in line ? line.cluster : []));
  const facts = clusterGroup && [
    `Sync: ${clusterGroup.sync}`,
    `Health: ${clusterGroup.health}`,
    clusterGroup.transport && `Transport: ${clusterGroup.transport}`,
    clusterGroup.stage && `Stage: ${clusterGroup.stage}`,
  ];
  // A cell keeps its last revision, and so says nothing of a newer one that cannot be rendered.
  const hasOtherTrouble = (line: GridLine): boolean => {
    const subject = subjectOf(line);
    const isRepeated = clusterGroup?.message && subject.message?.includes(clusterGroup.message);
    return isTrouble(subject) && !isRepeated;
  };
  return h(
    "div",
    { class: "inspector", "aria-live": "polite" },
    h(
      "div",
      { class: "line" },
      badge(clusterGroup ?? { label: "Not placed here", tone: "idle" }),
      h("span", {}, subscription && subscriptionLink(subscription.key), " on ", cluster && clusterLink(cluster.name)),
      clusterGroup && [
        revision(clusterGroup.revision),
        h("span", { class: "quiet" }, facts?.filter(Boolean).join(" · ")),
      ],
    ),
    clusterGroup?.message && h("p", { class: "message short" }, message(clusterGroup.message)),
    [row, column].filter(hasOtherTrouble).map(lineSummary),
  );
}

export function lineSummary(line: GridLine): Element {
  const subject = subjectOf(line);
  const link = "cluster" in line ? clusterLink : subscriptionLink;
  return h("p", { class: "message short" }, badge(subject), " ", link(line.name), " ", message(subject.message));
}

const meanings: readonly [Tone, string][] = [
  ["good", "Healthy"],
  ["busy", "Under way"],
  ["idle", "Paused, or waiting its turn"],
  ["unknown", "Unreachable or unknown"],
  ["warn", "Waiting for you"],
  ["bad", "Failed"],
];

export function legend(): Element {
  return h(
    "div",
    { class: "legend" },
    meanings.map(([tone, meaning]) => h("span", {}, icon(tone), meaning)),
    h("span", { class: "end" }, "Arrows move · Enter opens · / filters"),
  );
}
