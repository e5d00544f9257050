import { count } from "../../../api/text.ts";
import { type Alert, type DashboardSnapshot, type State, type Tone, worstFirst } from "../../model.ts";
import { alertRow, isPressing, subjectsOf } from "../alerts.ts";
import { type Child, h } from "../dom.ts";
import { isOutOfTouch, seesEverything } from "../missing.ts";
import {
  badge,
  bar,
  clusterGroupsBar,
  emptyState,
  mark,
  number,
  paged,
  panel,
  sharesOf,
  subscriptionLink,
  tally,
} from "../parts.ts";
import { promotionsPanel } from "./promotions.ts";

const sections = [
  ["failing", "Failing"],
  ["decision", "Waiting for you"],
  ["unknown", "Not known to be well"],
  ["notice", "Worth knowing"],
] as const;

export function overview(snapshot: DashboardSnapshot): Child {
  const { alerts, fleet, operations } = snapshot;
  const having = (wanted: Alert["urgency"]): Alert[] => alerts.filter(({ urgency }) => urgency === wanted);
  const lists = sections.map(([urgency, title]) => {
    const found = having(urgency);
    const list = (shown: readonly Alert[]): Element => h("ul", { class: "rows" }, shown.map(alertRow));
    return (
      found.length > 0 &&
      h("div", { key: urgency }, panel([title, tally(found.length)], paged(urgency, found, 6, list)))
    );
  });
  const [urgent, others] = [lists.slice(0, 2), lists.slice(2)];
  const promotions =
    snapshot.promotions.length > 0 && h("div", { key: "promotions" }, promotionsPanel(snapshot, snapshot.promotions));
  const moving = having("moving");
  const side = [
    moving.length > 0 &&
      panel(
        ["Under way", tally(moving.length)],
        paged("moving", moving, 4, (shown) => h("ul", { class: "rows" }, shown.map(movingRow))),
      ),
    fleet.subscriptions.length > 0 && subscriptionsPanel(snapshot, moving.length > 0 ? 3 : 8),
  ];
  const isEmpty = fleet.subscriptions.length + fleet.clusters.length + operations.length === 0;
  return [
    h(
      "div",
      { class: "summary" },
      headline(snapshot),
      h(
        "div",
        { class: "figures" },
        figure("#/subscriptions", "Subscriptions", "healthy", fleet.subscriptions),
        figure(
          "#/clusters",
          "Clusters",
          "available",
          fleet.clusters.filter(({ isHub, isUnlisted }) => !isHub && !isUnlisted),
        ),
        figure("#/operations", "Operations", "done", operations),
      ),
    ),
    isEmpty && snapshot.origin.unreadableKinds.length === 0 && welcome(),
    lists.some(Boolean) || promotions
      ? h(
          "div",
          { class: "columns" },
          h("div", { class: "stack" }, urgent, promotions, others),
          h("div", { class: "stack" }, side),
        )
      : h("div", { class: "stack" }, side),
  ];
}

function headline({ alerts, origin, hub }: DashboardSnapshot): Element {
  const pressing = alerts.filter(isPressing);
  const amount = (wanted: Alert["urgency"]): number => pressing.filter(({ urgency }) => urgency === wanted).length;
  const [failing, waiting, unknown] = [amount("failing"), amount("decision"), amount("unknown")];
  const say = (tone: Tone, title: string, text: string): Element =>
    h("div", { class: "headline" }, mark(tone), h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, text)));
  if (pressing.length > 0) {
    const parts = [
      failing > 0 && `${number(failing)} failing`,
      waiting > 0 && `${number(waiting)} waiting for a decision`,
      unknown > 0 && `${number(unknown)} unknown`,
    ];
    const title = `${count(pressing.length, "thing")} ${pressing.length === 1 ? "needs" : "need"} you`;
    return say(failing > 0 ? "bad" : waiting > 0 ? "warn" : "unknown", title, parts.filter(Boolean).join(", "));
  }
  if (isOutOfTouch(origin)) return say("unknown", "Out of touch", "Nothing was known to need you before.");
  if (!seesEverything({ origin, hub }))
    return say(
      "unknown",
      "Nothing in sight needs you",
      hub.verdict === "healthy" ? "Not everything can be read." : `${hub.label}: ${hub.message}.`,
    );
  return say("good", "Nothing needs you", "Nothing is failing, and nothing waits for a decision.");
}

function figure(href: string, title: string, good: string, items: readonly State[]): Child {
  const well = items.filter(({ tone }) => tone === "good").length;
  return (
    items.length > 0 &&
    h(
      "a",
      { class: "figure", href },
      h("span", {}, title),
      h("span", {}, h("strong", {}, number(well)), ` of ${number(items.length)} ${good}`),
      bar(sharesOf(items)),
    )
  );
}

function movingRow(alert: Alert): Element {
  const { done = 0, total = 0 } = alert.progress ?? {};
  return h(
    "li",
    { class: "moving", key: alert.id },
    h(
      "div",
      { class: "line" },
      subjectsOf(alert),
      total > 0 && h("span", { class: "end" }, `${number(done)} of ${number(total)}`),
    ),
    total > 0 &&
      bar([
        { label: "done", tone: "busy", amount: done },
        { label: "to go", tone: "idle", amount: total - done },
      ]),
    h("p", { class: "message", title: alert.message }, h("strong", {}, `${alert.title}. `), alert.message),
  );
}

function subscriptionsPanel({ fleet: { subscriptions } }: DashboardSnapshot, room: number): Element {
  const shown = subscriptions.toSorted(worstFirst).slice(0, room);
  const rows = shown.map((each) =>
    h(
      "li",
      { class: "brief", key: each.key },
      h("div", { class: "line" }, subscriptionLink(each.key), badge(each, { subscription: each.key })),
      clusterGroupsBar(each.clusterGroups),
    ),
  );
  return panel(
    ["Subscriptions", tally(subscriptions.length)],
    h("ul", { class: "rows" }, rows),
    subscriptions.length > shown.length && h("a", { class: "more", href: "#/subscriptions" }, "See all"),
  );
}

function welcome(): Element {
  return h(
    "div",
    { class: "panel" },
    emptyState(
      "No Subscriptions or clusters yet",
      "Apply a Channel and a Subscription, or invite a cluster with ",
      h("code", {}, "fleetsync clusters token"),
      ". They appear here as they arrive.",
    ),
  );
}
