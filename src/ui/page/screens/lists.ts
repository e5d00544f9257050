import { type ClusterView, type DashboardFleet, type DashboardSnapshot, type State, worstFirst } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import { missing } from "../missing.ts";
import {
  age,
  badge,
  bar,
  clusterGroupsBar,
  clusterLink,
  commitAt,
  filterBox,
  heading,
  message,
  number,
  paged,
  sharesOf,
  subscriptionLink,
  table,
} from "../parts.ts";
import { matching } from "../state.ts";

export function subscriptionList({ fleet, origin }: DashboardSnapshot): Child {
  const found = matching(fleet.subscriptions, ({ key, label, verdict }) => [key, label, verdict]).sort(worstFirst);
  const list = paged("subscriptions", found, 100, (shown) =>
    table(
      ["Subscription", "State", "Revision", "Clusters", "Message", "Changed"],
      shown.map((each) => {
        const clusters = each.clusterGroups.reduce((sum, clusterGroup) => sum + clusterGroup.clusters.length, 0);
        return [
          each.key,
          subscriptionLink(each.key),
          badge(each, { subscription: each.key }),
          commitAt(each.revision, each),
          h("span", { class: "spread" }, clusterGroupsBar(each.clusterGroups), number(clusters)),
          each.message && h("p", { class: "message short" }, message(each.message)),
          age(each.updated),
        ];
      }),
    ),
  );
  return [
    heading("Subscriptions", filterBox("Filter by name or state")),
    found.length > 0 ? h("div", { class: "panel" }, list) : missing(origin, "Subscription", "No Subscriptions to show"),
  ];
}

export function clusterList({ fleet, origin }: DashboardSnapshot): Child {
  const found = matching(
    fleet.clusters.filter(({ isHub }) => !isHub),
    ({ name, label, verdict, set, version, transport }) => [name, label, verdict, set, version, transport],
  );
  return [
    heading("Clusters", filterBox("Filter by name, state, set or version")),
    found.length > 0
      ? h("div", { class: "panel" }, clusterTable(fleet, found))
      : missing(origin, "ManagedCluster", "No managed clusters to show"),
  ];
}

export function clusterTable(fleet: DashboardFleet, clusters: readonly ClusterView[]): Child {
  const running = new Map(fleet.clusters.map((cluster) => [cluster, [] as State[]]));
  const byPosition = [...running.values()];
  for (const group of fleet.subscriptions.flatMap(({ clusterGroups }) => clusterGroups))
    for (const position of group.clusters) byPosition[position]?.push(group);
  const runningOn = (cluster: ClusterView): State[] => running.get(cluster) ?? [];
  // A cluster can be available while what it runs has failed.
  const hasFailure = (cluster: ClusterView): number => Number(runningOn(cluster).some(({ tone }) => tone === "bad"));
  const inOrder = clusters.toSorted((a, b) => worstFirst(a, b) || hasFailure(b) - hasFailure(a));
  return paged("clusters", inOrder, 100, (shown) =>
    table(
      ["Cluster", "State", "Subscriptions", "Set", "Kubernetes", "Transport", "Note"],
      shown.map((each) => [
        each.name,
        clusterLink(each.name),
        badge(each, { cluster: each.name }),
        h("span", { class: "spread" }, bar(sharesOf(runningOn(each))), number(runningOn(each).length)),
        each.set,
        each.version,
        each.transport,
        each.message && h("p", { class: "message short" }, each.message),
      ]),
    ),
  );
}
