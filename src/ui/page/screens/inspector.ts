import type { Tone } from "../../model.ts";
import { h } from "../dom.ts";
import { badge, icon, message, revision, subscriptionLink } from "../parts.ts";
import { type Line, standingAt } from "./matrix.ts";

/** All that is known of the grid's current cell. */
export function inspector(row: Line, column: Line): Element {
  const standing = standingAt(row, column);
  const [subscription] = [row, column].flatMap((line) => ("subscription" in line ? line.subscription : []));
  const [cluster] = [row, column].flatMap((line) => ("cluster" in line ? line.cluster : []));
  const facts = standing && [
    `Sync: ${standing.sync}`,
    `Health: ${standing.health}`,
    standing.stage && `Stage: ${standing.stage}`,
  ];
  return h(
    "div",
    { class: "inspector", "aria-live": "polite" },
    h(
      "div",
      { class: "line" },
      badge(standing ?? { label: "Not placed here", tone: "idle" }),
      h("span", {}, subscription && subscriptionLink(subscription.key), " on ", h("strong", {}, cluster?.name)),
      standing && [revision(standing.revision), h("span", { class: "quiet" }, facts?.filter(Boolean).join(" · "))],
    ),
    h("p", { class: "message short" }, message(standing?.message ?? cluster?.message)),
  );
}

const meanings: readonly [Tone, string][] = [
  ["good", "Healthy"],
  ["busy", "Updating"],
  ["idle", "Waiting or paused"],
  ["warn", "Unreachable, drifted or held"],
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
