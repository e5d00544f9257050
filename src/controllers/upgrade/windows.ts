import { cached } from "../../api/collections.ts";
import { timestamp } from "../../api/conditions.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { TimeWindow } from "../../api/subscription.ts";
import { earliest } from "../../kube/control-loop.ts";
import { InvalidWindowField, WeeklyWindow, type WindowState } from "../../subscription/schedule/time-window.ts";
import { Zone } from "../../subscription/schedule/zone.ts";
import type { AnnotatedSettings } from "./annotations.ts";

/** Whether a cluster may be asked for anything now. */
export interface ClusterWindow extends WindowState {
  /** Present unless it is open. */
  readonly message?: string;
  /** It stays shut until someone corrects it. */
  readonly isInvalid?: boolean;
}

/** The window of the Subscription that applied the upgrade. */
export interface InheritedWindow {
  readonly subscription: string;
  readonly window: TimeWindow;
}

/** Two weekly windows that have not overlapped in two weeks never do. */
const horizon = 15 * 24 * 3_600_000;

/** Each cluster's window: the upgrade's own, in the cluster's zone, where it overlaps the inherited one. */
export function clusterWindows(
  { window, zoneLabel }: AnnotatedSettings,
  inherited: InheritedWindow | undefined,
  now: number,
): (cluster: ManagedCluster | undefined) => ClusterWindow {
  const byZone = new Map<string | undefined, ClusterWindow>();
  const inZone = (label: string | undefined): ClusterWindow => {
    // A label's value cannot hold a slash, and no zone's name has a dot.
    const location = label === undefined ? window?.location : label.replaceAll(".", "/");
    if (label !== undefined && !Zone.named(location ?? ""))
      return shut(`its label ${zoneLabel} is "${label}", and must be a time zone such as America.Toronto`);
    try {
      const windows = [window && { ...window, location }, inherited?.window];
      return overlapOf(
        windows.flatMap((each) => (each ? new WeeklyWindow(each) : [])),
        now,
      );
    } catch (error) {
      if (!(error instanceof InvalidWindowField)) throw error;
      return shut(`in the time window of Subscription ${inherited?.subscription}, ${error.fault}`);
    }
  };
  return (cluster) => cached(byZone, zoneLabel && cluster?.metadata.labels?.[zoneLabel], inZone);
}

function shut(message: string): ClusterWindow {
  return { isOpen: false, isInvalid: true, message };
}

function overlapOf(windows: readonly WeeklyWindow[], now: number): ClusterWindow {
  for (let time = now; time < now + horizon; ) {
    const states = windows.map((window) => window.at(time));
    const closed = states.find(({ isOpen }) => !isOpen);
    if (!closed && time === now) return { isOpen: true, until: earliest(...states.map(({ until }) => until)) };
    if (!closed)
      return {
        isOpen: false,
        until: time,
        message: `its window opens at ${timestamp(time)} (${windows[0]?.describe(time)})`,
      };
    time = closed.until ?? Infinity;
  }
  return shut(windows.length > 1 ? "its window and its Subscription's never overlap" : "its window never opens");
}
