import type { ConditionUpdate } from "../../../api/conditions.ts";
import type { ClusterCurator, Curation } from "../../../api/curator/cluster-curator.ts";
import type { ClusterType, UpgradeRequest } from "../../../api/curator/run.ts";
import type { KubeObject, Named, ResourceOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Informer } from "../../../kube/informer.ts";
import type { Timeout, Timeouts } from "../timeouts.ts";

export type StepCheck =
  | { readonly state: "done"; readonly conditions?: readonly ConditionUpdate[] }
  | { readonly state: "failed"; readonly why: string; readonly conditions?: readonly ConditionUpdate[] }
  | {
      readonly state: "waiting";
      /** What is missing, for the log and for a time-out's message. */
      readonly why: string;
      readonly timeout: Timeout;
      /** Worth showing in the step's condition. */
      readonly notice?: string | undefined;
      readonly conditions?: readonly ConditionUpdate[];
    };

export const done: StepCheck = { state: "done" };

/** A wait whose cause shows in the step's condition, after `heading`. */
export function waitingFor(why: string, timeout: Timeout, heading = "Waiting"): StepCheck {
  return { state: "waiting", why, timeout, notice: `${heading} - ${why}` };
}

/** What a step works with. A step may be run again from its beginning at any moment. */
export interface StepContext {
  readonly client: KubeClient;
  /** The curator, and so the cluster. */
  readonly target: Named & { readonly namespace: string };
  /** As last read or written. */
  readonly curator: ClusterCurator;
  readonly curation: Curation;
  readonly runId: string;
  readonly upgrade: UpgradeRequest;
  readonly timeouts: Timeouts;
  /** The hub's flag `--release-mirror`. */
  readonly releaseMirror: string | undefined;
  clusterType(): Promise<ClusterType | undefined>;
  log(text: string): void;
  report(...conditions: ConditionUpdate[]): Promise<void>;
  /** Follows one object, or without a name a whole namespace, until the step ends. */
  watch<T extends KubeObject>(resource: ResourceOf<T>, where: Partial<Named>): Promise<Informer<T>>;
  /**
   * Runs `check` after each change to a watched object, until it is done. Timeouts count from `since`, or else from the
   * step's first start.
   */
  until(timedOut: string, check: () => StepCheck | Promise<StepCheck>, since?: number): Promise<void>;
}

export type Action = (step: StepContext) => Promise<void>;

export function stepFailure(message: string): Problem {
  return new Problem("StepFailed", message);
}

/** Picks an action by the kind of cluster. */
export function byType(actions: Partial<Record<ClusterType, Action>>): Action {
  return async (step) => {
    const type = await step.clusterType();
    const action = type && actions[type];
    if (action) return action(step);
    const found = type ? `is ${type}` : "was not found";
    throw stepFailure(
      `this step is for ${Object.keys(actions).join(" and ")} clusters, and ${step.target.name} ${found}`,
    );
  };
}
