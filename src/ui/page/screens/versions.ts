import { type DashboardSnapshot, worstFirst } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import { badge, clusterLink, emptyState, filterBox, heading, paged, table } from "../parts.ts";
import { matching } from "../state.ts";

export function versionScreen({ versions }: DashboardSnapshot): Child {
  const found = matching(versions, ({ name, label, type, version, channel }) => [
    name,
    label,
    type,
    version,
    channel,
  ]).sort(worstFirst);
  const list = paged("versions", found, 100, (shown) =>
    table(
      ["Cluster", "State", "Type", "Version", "Newest", "Channel", "Architecture", "Offered", "Upgradeable", "Notes"],
      shown.map((each) => [
        each.name,
        clusterLink(each.name),
        badge(each),
        each.type,
        each.version,
        each.newest,
        each.channel,
        each.architecture,
        each.offered,
        each.upgradeable,
        each.message && h("p", { class: "message short" }, each.message),
      ]),
    ),
  );
  return [
    heading("Versions", filterBox("Filter by name, state, version or channel")),
    h("div", { class: "panel" }, found.length > 0 ? list : emptyState("No OpenShift or Cluster API clusters to show")),
  ];
}
