import { type ClusterView, type DashboardSnapshot, isTrouble, worstFirst } from "../../model.ts";
import { alertPanel } from "../alerts.ts";
import { type Child, h } from "../dom.ts";
import { filtered } from "../filter.ts";
import { missing, whyUnlisted } from "../missing.ts";
import {
  badge,
  commitAt,
  emptyState,
  facts,
  filterBox,
  heading,
  message,
  operationLink,
  paged,
  panel,
  stack,
  subscriptionLink,
  table,
  tally,
} from "../parts.ts";
import { hrefOf } from "../route.ts";
import { matching } from "../state.ts";
import { clusterTable } from "./lists.ts";

/** What one cluster runs, at which revision, and what is wrong there. */
export function clusterScreen(snapshot: DashboardSnapshot, name: string): Child {
  const { clusters, subscriptions } = snapshot.fleet;
  const position = clusters.findIndex((each) => each.name === name);
  const cluster = clusters[position];
  if (!cluster) {
    const similar = filtered(clusters, name, (each) => [each.name, each.label, each.set, each.version]);
    const why = missing(snapshot.origin, "ManagedCluster", "There is no such cluster");
    return [
      heading(name),
      stack({ why, similar: similar.length > 0 && panel("Similar", clusterTable(snapshot.fleet, similar)) }),
    ];
  }

  const running = subscriptions.flatMap((subscription) => {
    const here = subscription.clusterGroups.find((group) => group.clusters.includes(position));
    return here ? { subscription, here } : [];
  });
  const found = matching(running, ({ subscription, here }) => [subscription.key, here.label, here.revision]).sort(
    (a, b) => worstFirst(a.here, b.here) || worstFirst(a.subscription, b.subscription),
  );
  const list = paged("running", found, 100, (shown) =>
    table(
      ["Subscription", "State here", "Revision", "Message"],
      shown.map(({ subscription, here }) => [
        subscription.key,
        subscriptionLink(subscription.key),
        badge(here, { target: `${subscription.key} ${name}` }),
        commitAt(here.revision, subscription),
        [
          here.message && h("p", { class: "message" }, message(here.message)),
          // A cluster that keeps a good revision may still be missing a change that failed elsewhere.
          isTrouble(subscription) &&
            subscription.verdict !== "unknown" &&
            !isTrouble(here) &&
            h("p", { class: "message" }, `The Subscription as a whole: ${subscription.label}`),
        ],
      ]),
    ),
  );
  const failing = running.filter(({ here }) => here.tone === "bad").length;
  return [
    heading(
      [
        name,
        badge(cluster, { cluster: name }),
        failing > 0 && badge({ label: `${failing} of ${running.length} failing here`, tone: "bad" }),
      ],
      h("a", { class: "button", href: hrefOf({ screen: "grid", filter: name }) }, "See in the grid"),
    ),
    h(
      "div",
      { class: "columns" },
      stack({
        alerts: alertPanel(snapshot.alerts, "Cluster", name, cluster.message),
        running: h(
          "section",
          { class: "panel" },
          h("header", {}, h("h2", {}, "Subscriptions", tally(running.length)), filterBox("Filter by name")),
          found.length > 0
            ? list
            : (whyUnlisted(snapshot.origin, "Subscription") ??
                whyUnlisted(snapshot.origin, "SubscriptionReport") ??
                emptyState("No Subscriptions to show")),
        ),
      }),
      stack({ facts: factsPanel(snapshot, cluster), operations: operationsPanel(snapshot, name) }),
    ),
  ];
}

function factsPanel({ versions }: DashboardSnapshot, cluster: ClusterView): Child {
  if (cluster.isHub || cluster.isUnlisted) return undefined;
  const release = versions.find(({ name }) => name === cluster.name);
  return panel(
    "Cluster",
    facts([
      ["Set", cluster.set ?? "None"],
      ["Kubernetes", cluster.version],
      [release?.type, release?.version && [release.version, " ", badge(release)]],
      ["Newest", release?.newest],
      ["Channel", release?.channel],
      ["Transport", cluster.transport],
    ]),
  );
}

function operationsPanel({ operations }: DashboardSnapshot, name: string): Child {
  const rows = operations.flatMap((operation) => {
    const { kind, key, title } = operation;
    // A ClusterCurator has the name of its cluster.
    const here =
      kind === "Curation" ? key.endsWith(`/${name}`) && operation : operation.clusters.find((c) => c.name === name);
    if (!here) return [];
    return h(
      "li",
      { class: "brief", key: `${kind} ${key}` },
      h("div", { class: "line" }, operationLink(key), badge(here)),
      h("p", { class: "message" }, [`${kind} ${title}`, here.message].filter(Boolean).join(": ")),
    );
  });
  return rows.length > 0 && panel("Upgrades and curations", h("ul", { class: "rows" }, rows));
}
