import { messageOf } from "../../api/problem.ts";
import type { Snapshot, SubscriptionView } from "../model.ts";
import { state, update } from "./state.ts";

const retryDelay = 2000;

/** Keeps the snapshot current. A hidden tab lets go, since a browser has only six connections to one server. */
export function follow(): void {
  let stream: EventSource | undefined;
  let retry: number | undefined;
  const connect = (): void => {
    stream?.close();
    clearTimeout(retry);
    if (document.hidden) return;
    stream = new EventSource("/events");
    stream.onmessage = ({ data }) => {
      const news: Partial<Snapshot> = JSON.parse(data);
      const snapshot = { ...empty, ...state.snapshot, ...news };
      update({ snapshot, isCutOff: false });
    };
    stream.onerror = () => {
      stream?.close();
      retry = setTimeout(connect, retryDelay);
      update({ isCutOff: true });
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

const empty: Snapshot = {
  origin: { context: "", isLoading: true, gaps: [] },
  concerns: [],
  fleet: { clusters: [], subscriptions: [] },
  imageSets: [],
  operations: [],
};

let asked: string | undefined;
let isAsking = false;

/** Reads a Subscription's details unless they are current, one request at a time. */
export async function refreshDetails({ key, version }: SubscriptionView): Promise<void> {
  if (isAsking || asked === `${key} ${version}`) return;
  asked = `${key} ${version}`;
  isAsking = true;
  let details: typeof state.details;
  try {
    const response = await fetch(`/details?subscription=${encodeURIComponent(key)}`);
    if (!response.ok) throw new Error(await response.text());
    details = { key, value: await response.json() };
  } catch (error) {
    details = { key, value: state.details?.key === key ? state.details.value : undefined, error: messageOf(error) };
    setTimeout(() => {
      asked = undefined;
      update({});
    }, retryDelay);
  }
  isAsking = false;
  update({ details });
}
