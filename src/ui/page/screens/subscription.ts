import { count } from "../../../api/text.ts";
import { type DashboardSnapshot, type Details, type SubscriptionView, worstFirst } from "../../model.ts";
import { refreshDetails } from "../connection.ts";
import { type Child, h } from "../dom.ts";
import {
  age,
  badge,
  emptyState,
  filterBox,
  heading,
  message,
  number,
  paged,
  panel,
  revision,
  table,
  tally,
  timeline,
} from "../parts.ts";
import { matches, state } from "../state.ts";
import { alertRow } from "./overview.ts";

export function subscriptionScreen(snapshot: DashboardSnapshot, key: string): Child {
  const subscription = snapshot.fleet.subscriptions.find((each) => each.key === key);
  if (!subscription) return [heading(key), h("div", { class: "panel" }, emptyState("There is no such Subscription"))];
  void refreshDetails(subscription);
  const { value: details, error } = state.details?.key === key ? state.details : {};
  const alerts = snapshot.alerts.filter(({ kind, subject }) => kind === "Subscription" && subject === key);
  const main = {
    alerts: alerts.length > 0 && h("div", { class: "panel" }, h("ul", { class: "rows" }, alerts.map(alertRow))),
    error: error && h("div", { class: "panel" }, emptyState("Its details cannot be read", error)),
    rollout: details?.rollout && rolloutPanel(details.rollout),
    held: details?.held && heldPanel(details.held),
    clusters: clustersPanel(snapshot, subscription),
    objects: details && objectsPanel(subscription, details),
  };
  return [
    heading([key, badge(subscription)], h("a", { class: "button", href: `#/grid/${key}` }, "See in the grid")),
    h(
      "div",
      { class: "columns" },
      h(
        "div",
        { class: "stack" },
        Object.entries(main).map(([name, part]) => part && h("div", { key: name }, part)),
      ),
      h("div", { class: "stack" }, factsPanel(subscription), details && sidePanels(details)),
    ),
  ];
}

function facts(pairs: readonly (readonly [Child, Child])[]): Element {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]),
  );
}

function factsPanel({ revision: applied, attemptedRevision, objects, updated }: SubscriptionView): Element {
  return panel(
    "Status",
    facts([
      ["Applied", revision(applied)],
      ["Attempted", attemptedRevision !== applied && attemptedRevision && revision(attemptedRevision)],
      ["Objects", objects !== undefined && number(objects)],
      ["Changed", age(updated)],
    ]),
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
      shown.map((clusterGroup, index) => [
        String(index),
        badge(clusterGroup),
        someOf(clusterGroup.clusters.map((position) => fleet.clusters[position]?.name ?? "")),
        revision(clusterGroup.revision),
        clusterGroup.stage,
        h("p", { class: "message" }, message(clusterGroup.message)),
      ]),
    ),
  );
  const total = remote.reduce((sum, { clusters }) => sum + clusters.length, 0);
  return total > 0 && panel(["Clusters", tally(total)], list);
}

function someOf([first, ...others]: readonly string[]): Element {
  const rest = others.length > 1 ? `${number(others.length)} more` : others[0];
  return h("span", { class: "names" }, h("span", {}, first), rest && h("span", { class: "quiet" }, ` and ${rest}`));
}

function objectsPanel({ objects: declared = 0 }: SubscriptionView, { objects, objectsError }: Details): Element {
  const found = objects.filter((each) => matches(each.kind, each.name, each.label, each.message)).sort(worstFirst);
  const list = paged("objects", found, 50, (shown) =>
    table(
      ["State", "Kind", "Name", "Message"],
      shown.map((each) => [
        `${each.kind} ${each.name}`,
        badge(each),
        each.kind,
        each.name,
        h("p", { class: "message" }, message(each.message)),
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
