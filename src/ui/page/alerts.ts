import { count } from "../../api/text.ts";
import type { Alert, Tone } from "../model.ts";
import { type Child, h } from "./dom.ts";
import {
  age,
  clusterLink,
  commitLine,
  mark,
  message,
  operationLink,
  remedies,
  someOf,
  subscriptionLink,
} from "./parts.ts";

const tones: Record<Alert["urgency"], Tone> = {
  failing: "bad",
  decision: "warn",
  unknown: "unknown",
  notice: "idle",
  moving: "busy",
};

const links: Record<Alert["kind"], (subject: string) => Element> = {
  Subscription: subscriptionLink,
  Cluster: clusterLink,
  Curation: operationLink,
  Upgrade: operationLink,
  Notifier: (key) => h("span", {}, key),
  Hub: (name) => h("span", {}, name),
};

export function isPressing({ urgency }: Alert): boolean {
  return urgency !== "notice" && urgency !== "moving";
}

export function subjectsOf({ id, kind, subjects }: Alert): Child {
  return someOf(id, subjects, links[kind]);
}

export function alertRow(alert: Alert): Element {
  const { id, kind, urgency, title, since, commit, subjects } = alert;
  const isShared = subjects.length > 1;
  return h(
    "li",
    { class: "concern", key: id },
    mark(tones[urgency]),
    h(
      "div",
      {},
      h(
        "div",
        { class: "line" },
        h("h3", {}, title),
        isShared
          ? h("span", { class: "quiet" }, count(subjects.length, kind.replace("Cluster", "cluster")))
          : subjectsOf(alert),
        age(since),
      ),
      isShared && subjectsOf(alert),
      h("p", { class: "message" }, message(alert.message)),
      commit && commitLine(commit),
      remedies(alert.remedies),
    ),
  );
}

/** For the page of one object, which leaves out the others that share an alert. */
export function alertPanel(alerts: readonly Alert[], kind: Alert["kind"], subject: string, ownMessage = ""): Child {
  const own = alerts.filter((alert) => alert.kind === kind && alert.subjects.includes(subject));
  const rows = own.map((alert) =>
    alertRow({ ...alert, subjects: [], message: alert.subjects.length > 1 ? ownMessage : alert.message }),
  );
  return rows.length > 0 && h("div", { class: "panel" }, h("ul", { class: "rows" }, rows));
}
