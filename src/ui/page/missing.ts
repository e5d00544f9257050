import type { ConnectionInfo, DashboardSnapshot } from "../model.ts";
import { h } from "./dom.ts";
import { emptyState } from "./parts.ts";
import { state } from "./state.ts";

export function isOutOfTouch({ outage }: ConnectionInfo): boolean {
  return state.isDisconnected || outage !== undefined;
}

/** What cannot be seen is not known to be well, so no screen gives an all-clear without this. */
export function seesEverything({ origin, hub }: Pick<DashboardSnapshot, "origin" | "hub">): boolean {
  const isBlind = origin.unreadableKinds.some(({ kind, why }) => why !== "absent" || kind === "Subscription");
  return !isBlind && !isOutOfTouch(origin) && hub.verdict === "healthy";
}

/** What to say in place of an empty list, if the kind could not be read. */
export function whyUnlisted({ unreadableKinds, namespace }: ConnectionInfo, kind: string): Element | undefined {
  const why = unreadableKinds.find((each) => each.kind === kind)?.why;
  if (why === "failed") return emptyState(`${kind}s cannot be read`, "Trying again.");
  if (why !== "forbidden") return undefined;
  const place = namespace && kind !== "ManagedCluster" ? ` in ${namespace}` : "";
  return emptyState(`You are not allowed to list ${kind}s${place}`, "What you are looking for may exist.");
}

/** Only a kind that could be read is said to have no such object. */
export function missing(origin: ConnectionInfo, kind: string, otherwise: string): Element {
  return h("div", { class: "panel" }, whyUnlisted(origin, kind) ?? emptyState(otherwise));
}
