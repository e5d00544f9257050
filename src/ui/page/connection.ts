import { messageOf } from "../../api/problem.ts";
import type { DashboardSnapshot, SubscriptionView } from "../model.ts";
import { state, update } from "./state.ts";

const retryDelay = 2000;
const detailsKept = 20;

/** Keeps the snapshot current. A hidden tab disconnects, since a browser has only six connections to one server. */
export function follow(): void {
  let stream: EventSource | undefined;
  let retry: number | undefined;
  const connect = (): void => {
    stream?.close();
    clearTimeout(retry);
    if (document.hidden) return;
    stream = new EventSource("/events");
    stream.onmessage = ({ data }) => {
      const changed: Partial<DashboardSnapshot> = JSON.parse(data);
      const snapshot = { ...empty, ...state.snapshot, ...changed };
      update({ snapshot, isDisconnected: false });
    };
    stream.onerror = () => {
      stream?.close();
      retry = setTimeout(connect, retryDelay);
      update({ isDisconnected: true });
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

const empty: DashboardSnapshot = {
  origin: { context: "", isLoading: true, unreadableKinds: [] },
  hub: { verdict: "unknown", label: "Loading", tone: "unknown", message: "" },
  alerts: [],
  fleet: { clusters: [], subscriptions: [] },
  promotions: [],
  imageSets: [],
  versions: [],
  operations: [],
};

let requested: string | undefined;
let isRequesting = false;

/** Reads a Subscription's details unless they are current, one request at a time. */
export async function refreshDetails({ key, version }: SubscriptionView): Promise<void> {
  if (isRequesting || requested === `${key} ${version}`) return;
  requested = `${key} ${version}`;
  isRequesting = true;
  const { details } = state;
  try {
    const response = await fetch(`/details?subscription=${encodeURIComponent(key)}`);
    if (!response.ok) throw new Error(await response.text());
    details.set(key, { value: await response.json() });
  } catch (error) {
    details.set(key, { value: details.get(key)?.value, error: messageOf(error) });
    setTimeout(() => {
      requested = undefined;
      update({});
    }, retryDelay);
  }
  isRequesting = false;
  for (const old of [...details.keys()].slice(0, -detailsKept)) details.delete(old);
  update({});
}
