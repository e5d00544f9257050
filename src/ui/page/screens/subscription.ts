import { count } from "../../../api/text.ts";
import {
  type ConnectionInfo,
  type DashboardSnapshot,
  type Details,
  type SubscriptionView,
  worstFirst,
} from "../../model.ts";
import { alertPanel } from "../alerts.ts";
import { refreshDetails } from "../connection.ts";
import { type Child, h } from "../dom.ts";
import { missing } from "../missing.ts";
import {
  age,
  badge,
  clusterLink,
  commitLine,
  emptyState,
  facts,
  filterBox,
  heading,
  message,
  number,
  paged,
  panel,
  revision,
  someOf,
  stack,
  table,
  tally,
  timeline,
} from "../parts.ts";
import { hrefOf } from "../route.ts";
import { matching, state } from "../state.ts";
import { promotionsPanel } from "./promotions.ts";

export function subscriptionScreen(snapshot: DashboardSnapshot, key: string): Child {
  const subscription = snapshot.fleet.subscriptions.find((each) => each.key === key);
  if (!subscription) return [heading(key), whyMissing(snapshot.origin, key)];
  void refreshDetails(subscription);
  const { value: details, error } = state.details.get(key) ?? {};
  return [
    heading(
      [key, badge(subscription, { subscription: key })],
      h("a", { class: "button", href: hrefOf({ screen: "grid", filter: key }) }, "See in the grid"),
    ),
    h(
      "div",
      { class: "columns" },
      stack({
        alerts: alertPanel(snapshot.alerts, "Subscription", key, subscription.message),
        promotions: promotionsPanel(
          snapshot,
          snapshot.promotions.filter(({ steps }) => steps.some((step) => step.key === key)),
        ),
        error: error && h("div", { class: "panel" }, emptyState("Its details cannot be read", error)),
        rollout: details?.rollout && rolloutPanel(details.rollout),
        held: details?.held && heldPanel(details.held),
        clusters: clustersPanel(snapshot, subscription),
        objects: details && objectsPanel(subscription, details),
      }),
      h("div", { class: "stack" }, factsPanel(subscription), details && sidePanels(details)),
    ),
  ];
}

function whyMissing(origin: ConnectionInfo, key: string): Element {
  const { namespace } = origin;
  if (!namespace || key.startsWith(`${namespace}/`))
    return missing(origin, "Subscription", "There is no such Subscription");
  const advice = ["For the others, run ", h("code", {}, "fleetsync ui"), " without -n."];
  return h("div", { class: "panel" }, emptyState(`This dashboard shows only the namespace ${namespace}`, advice));
}

function factsPanel({ revision: applied, attemptedRevision, commit, objects, updated }: SubscriptionView): Element {
  return panel(
    "Status",
    facts([
      ["Applied", revision(applied)],
      ["Attempted", attemptedRevision !== applied && attemptedRevision && revision(attemptedRevision)],
      ["Objects", objects !== undefined && number(objects)],
      ["Changed", age(updated)],
    ]),
    commit &&
      h("div", { class: "note" }, h("p", { class: "quiet" }, "Its objects were last changed by"), commitLine(commit)),
  );
}

function sidePanels({ conditions, history, notices }: Details): Child {
  const noticeList = (shown: readonly string[]): Element =>
    h(
      "ul",
      { class: "rows" },
      shown.map((notice) => h("li", { class: "message" }, message(notice))),
    );
  return [
    conditions.length > 0 && panel("Conditions", timeline(conditions)),
    history.length > 0 &&
      panel("Good revisions", facts(history.map((each) => [revision(each.revision), age(each.since)]))),
    notices.length > 0 && panel("Notices", paged("notices", notices, 5, noticeList)),
  ];
}

function rolloutPanel(rollout: NonNullable<Details["rollout"]>): Element {
  return panel(
    ["Rollout of ", revision(rollout.revision), badge(rollout)],
    timeline(rollout.stages, "across"),
    rollout.message && h("p", { class: "message note" }, message(rollout.message)),
  );
}

function heldPanel({ count: amount, objects, omitted = 0, revision: held }: NonNullable<Details["held"]>): Element {
  return panel(
    ["Deletions held at ", revision(held), tally(amount)],
    paged("held", objects, 10, (shown) =>
      h(
        "ul",
        { class: "rows tight" },
        shown.map((object) => h("li", {}, object)),
      ),
    ),
    unlisted(omitted),
  );
}

function unlisted(amount: number): Child {
  return amount > 0 && h("p", { class: "message note" }, `The status leaves out ${count(amount, "more object")}.`);
}

function clustersPanel({ fleet }: DashboardSnapshot, { clusterGroups }: SubscriptionView): Child {
  const remote = clusterGroups.filter(({ clusters: [first = 0] }) => !fleet.clusters[first]?.isHub).sort(worstFirst);
  const list = paged("clusterGroups", remote, 10, (shown) =>
    table(
      ["State", "Clusters", "Revision", "Stage", "Message"],
      shown.map((clusterGroup) => {
        const { clusters, ...alike } = clusterGroup;
        const id = JSON.stringify(alike);
        const names = clusters.map((position) => fleet.clusters[position]?.name ?? "");
        return [
          id,
          badge(clusterGroup),
          someOf(id, names, clusterLink),
          revision(clusterGroup.revision),
          clusterGroup.stage,
          clusterGroup.message && h("p", { class: "message" }, message(clusterGroup.message)),
        ];
      }),
    ),
  );
  const total = remote.reduce((sum, { clusters }) => sum + clusters.length, 0);
  return total > 0 && panel(["Clusters", tally(total)], list);
}

function objectsPanel({ objects: declared = 0 }: SubscriptionView, { objects, objectsError }: Details): Element {
  const found = matching(objects, (each) => [each.name, each.kind, each.label, each.message]).sort(worstFirst);
  const list = paged("objects", found, 50, (shown) =>
    table(
      ["State", "Kind", "Name", "Message"],
      shown.map((each) => [
        `${each.kind} ${each.name}`,
        badge(each),
        each.kind,
        h("strong", {}, each.name),
        each.message && h("p", { class: "message" }, message(each.message)),
      ]),
    ),
  );
  return h(
    "section",
    { class: "panel" },
    h("header", {}, h("h2", {}, "Objects", tally(Math.max(declared, objects.length))), filterBox("Filter objects")),
    found.length > 0
      ? list
      : objectsError
        ? emptyState("Its objects cannot be read", objectsError)
        : emptyState("No objects to show"),
    objects.length > 0 && unlisted(declared - objects.length),
  );
}
