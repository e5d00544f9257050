import { type DashboardSnapshot, worstFirst } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import {
  age,
  badge,
  clusterGroupsBar,
  emptyState,
  filterBox,
  heading,
  message,
  number,
  paged,
  revision,
  subscriptionLink,
  table,
} from "../parts.ts";
import { matches } from "../state.ts";

export function subscriptionList({ fleet }: DashboardSnapshot): Child {
  const found = fleet.subscriptions.filter(({ key, label }) => matches(key, label)).sort(worstFirst);
  const list = paged("subscriptions", found, 100, (shown) =>
    table(
      ["Subscription", "State", "Revision", "Clusters", "Message", "Changed"],
      shown.map((each) => {
        const clusters = each.clusterGroups.reduce((sum, clusterGroup) => sum + clusterGroup.clusters.length, 0);
        return [
          each.key,
          subscriptionLink(each.key),
          badge(each),
          revision(each.revision),
          h("span", { class: "spread" }, clusterGroupsBar(each.clusterGroups), number(clusters)),
          h("p", { class: "message short" }, message(each.message)),
          age(each.updated),
        ];
      }),
    ),
  );
  return [
    heading("Subscriptions", filterBox("Filter by name or state")),
    h("div", { class: "panel" }, found.length > 0 ? list : emptyState("No Subscriptions to show")),
  ];
}

export function clusterList({ fleet }: DashboardSnapshot): Child {
  const found = fleet.clusters
    .filter(
      ({ isHub, name, label, set, version, transport }) => !isHub && matches(name, label, set, version, transport),
    )
    .sort(worstFirst);
  const list = paged("clusters", found, 100, (shown) =>
    table(
      ["Cluster", "State", "Set", "Kubernetes", "Transport", "Note"],
      shown.map((each) => [
        each.name,
        h("a", { href: `#/grid/${each.name}` }, each.name),
        badge(each),
        each.set,
        each.version,
        each.transport,
        h("p", { class: "message short" }, each.message),
      ]),
    ),
  );
  return [
    heading("Clusters", filterBox("Filter by name, state, set, version or transport")),
    h("div", { class: "panel" }, found.length > 0 ? list : emptyState("No managed clusters to show")),
  ];
}
