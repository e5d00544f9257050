import type { DashboardSnapshot, Operation } from "../../model.ts";
import { type Child, h } from "../dom.ts";
import {
  age,
  badge,
  clusterLink,
  emptyState,
  filterBox,
  heading,
  message,
  paged,
  remedies,
  table,
  timeline,
} from "../parts.ts";
import { matching } from "../state.ts";

export function operationScreen({ operations }: DashboardSnapshot): Child {
  const found = matching(operations, ({ key, kind, title, label, verdict }) => [key, kind, title, label, verdict]);
  return [
    heading("Upgrades and curations", filterBox("Filter by name or state")),
    found.length > 0
      ? paged("operations", found, 20, (shown) => h("div", { class: "cards" }, shown.map(operationPanel)))
      : h("div", { class: "panel" }, emptyState("No upgrades or curations to show")),
  ];
}

function operationPanel(operation: Operation): Element {
  const { kind, key, title, since, steps, clusters } = operation;
  const id = `${kind} ${key}`;
  const isUpgrade = kind === "Upgrade";
  const clusterTable = (shown: Operation["clusters"]): Element =>
    table(
      ["Cluster", "State", "Stage", "Message"],
      shown.map((each) => [
        each.name,
        clusterLink(each.name),
        badge(each),
        each.stage,
        each.message && h("p", { class: "message" }, each.message),
      ]),
    );
  return h(
    "section",
    { class: `panel operation${isUpgrade ? " wide" : ""}`, key: id },
    h(
      "h2",
      {},
      key,
      h("span", { class: "quiet" }, isUpgrade ? `upgrade ${title}` : title),
      badge(operation, { operation: id }),
      age(since),
    ),
    (isUpgrade || !steps.some(({ tone }) => tone === operation.tone)) &&
      operation.message &&
      h("p", { class: "message lead" }, message(operation.message)),
    steps.length > 0 && timeline(steps, isUpgrade ? "across" : "down"),
    remedies(operation.remedies),
    clusters.length > 0 && paged(id, clusters, 4, clusterTable),
  );
}
