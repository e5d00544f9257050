import type { KubeObject } from "../../../api/object.ts";
import type { OpenShiftFacts } from "../../../api/upgrade/openshift-facts.ts";
import type { UpgradeBlock } from "../../../clusterversion/hops.ts";
import type { VersionProgress } from "../../../clusterversion/progress.ts";
import type { VersionRequest } from "../../../clusterversion/request.ts";

/** A merge patch of someone else's object on the hub. */
export interface ObjectEdit {
  readonly object: KubeObject;
  readonly spec: object;
  /** The ManagedCluster in whose status a refusal is reported. */
  readonly cluster?: string;
}

/** What is to be written for one cluster. With none of these, its work only marks the cluster as taken. */
export interface PlatformOrders {
  readonly request?: VersionRequest | undefined;
  readonly gates?: readonly string[] | undefined;
  readonly pausesPools?: boolean | undefined;
  readonly edits?: readonly ObjectEdit[] | undefined;
  /** The release that a HostedCluster has been given, so that it can be taken back. */
  readonly hosted?: { readonly cluster: string; readonly image: string } | undefined;
}

export type PlatformStep =
  | { readonly action: "none"; readonly message: string; readonly verified?: boolean | undefined }
  | UpgradeBlock
  /** Something must be in place before `next`, if that is known yet, is asked for. */
  | {
      readonly action: "prepare";
      readonly why: string;
      readonly orders: PlatformOrders;
      readonly next?: string;
      readonly pausedUntil?: number | undefined;
      /** It only finishes what an earlier hop began, so it needs no window. */
      readonly isFinishing?: boolean;
    }
  | {
      readonly action: "update";
      readonly version: string;
      readonly pausedUntil?: number | undefined;
      readonly isUnderWay?: boolean;
    };

/** Takes one cluster to an upgrade's goal, in the way of its kind of installation. It only decides. */
export interface PlatformDriver {
  /** The version that the cluster has reached. */
  readonly version: string | undefined;
  /** Present where the hops are worked out from what the cluster is offered. */
  readonly facts?: OpenShiftFacts;
  /** Its preflight has only the version to go by. */
  readonly isUnreported?: boolean;
  /** Why it is unhealthy at present. */
  readonly failing: string | undefined;
  /** What comes next while no hop is under way. For a cluster that has not started, this is the preflight. */
  next(pausedUntil: number | undefined): PlatformStep;
  follow(hop: string, pausedUntil: number | undefined): { progress: VersionProgress; orders: PlatformOrders };
}

export function alreadyThere(version: string, goal: string, verified?: boolean): PlatformStep {
  const isAhead = version !== goal;
  const message = isAhead
    ? `the cluster is at ${version}, past ${goal}, so it was not asked`
    : `Cluster version is ${version}`;
  return { action: "none", message, verified };
}
