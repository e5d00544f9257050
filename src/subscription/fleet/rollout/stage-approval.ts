import { annotations, listIn } from "../../../api/keys.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { annotation } from "../../settings.ts";

/** The stages that a person has released. It holds for one run of a rollout, so it releases no other objects. */
export interface StageApproval {
  readonly run: string;
  readonly stages: readonly string[];
}

export function stageApprovalIn(subscription: Subscription): StageApproval {
  const [run = "", ...stages] = (annotation(subscription, annotations.approvedStages) ?? "").split(" ");
  return { run, stages: listIn(stages.join(" ")) };
}

export function approvedStages({ run, stages }: StageApproval, currentRun: string): readonly string[] {
  return run === currentRun ? stages : [];
}

/** The annotation that releases one more stage. */
export function withStageApproved(subscription: Subscription, run: string, stage: string): Record<string, string> {
  const stages = new Set([...approvedStages(stageApprovalIn(subscription), run), stage]);
  return { [annotations.approvedStages]: `${run} ${[...stages].join(",")}` };
}
