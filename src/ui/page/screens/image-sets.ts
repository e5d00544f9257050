import { groupBy } from "../../../api/collections.ts";
import { type DashboardSnapshot, type ImageSetView, inNaturalOrder } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import { badge, emptyState, filterBox, heading, number, paged, panel, table } from "../parts.ts";
import { matching } from "../state.ts";

export function imageSetScreen({ imageSets }: DashboardSnapshot): Child {
  const found = matching(imageSets, (set) => [set.name, set.version, set.channel, set.architecture]);
  const channels = [...groupBy(found, ({ channel }) => channel ?? "")].sort(
    ([a], [b]) => Number(!a) - Number(!b) || inNaturalOrder(a, b),
  );
  return [
    heading("Image sets", filterBox("Filter by version, channel or architecture")),
    channels.length > 0
      ? h(
          "div",
          { class: "cards" },
          channels.map(([channel, sets]) => channelPanel(channel, sets)),
        )
      : h("div", { class: "panel" }, emptyState("No ClusterImageSets to show")),
  ];
}

/** What the console offers comes first. */
function channelPanel(channel: string, sets: readonly ImageSetView[]): Element {
  const offered = sets.filter(({ isVisible }) => isVisible);
  const owners = [...new Set(sets.flatMap(({ owner }) => owner ?? []))];
  const row = ({ name, version = "–", architecture, isVisible, hiddenBecause }: ImageSetView) =>
    [
      name,
      h("strong", {}, version),
      architecture,
      h("span", { class: "quiet" }, name),
      badge(
        isVisible
          ? { label: "Visible", tone: "good" }
          : { label: hiddenBecause ? `Hidden: ${hiddenBecause}` : "Hidden", tone: "idle" },
      ),
    ] as const;
  return panel(
    [
      channel || "No channel",
      h("span", { class: "end" }, `${number(offered.length)} of ${number(sets.length)} visible`),
    ],
    paged(
      `channel ${channel}`,
      [...offered, ...sets.filter(({ isVisible }) => !isVisible)],
      Math.max(offered.length, 8),
      (shown) => table(["Version", "Architecture", "Name", "Console"], shown.map(row)),
    ),
    owners.length > 0 && h("p", { class: "message note" }, `From ${owners.join(", ")}`),
  );
}
