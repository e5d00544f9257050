import { Problem } from "../api/problem.ts";
import { shortRevision } from "../api/text.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import type { ApprovalKeeper } from "./approval-keeper.ts";
import type { Context } from "./context.ts";
import type { Destinations } from "./destinations.ts";
import type { HeldDeletions } from "./held.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import type { DestinationName } from "./settings.ts";
import type { ReadResult, RenderedRevision } from "./source/tracker.ts";
import { advanceIfReported, restoreLastGood } from "./unchanged-revision.ts";

export interface ChosenRevision {
  readonly rendered?: RenderedRevision;
  readonly problem?: Problem;
  /** The clusters that the newest revision would destroy, if it waits for that reason. */
  readonly held?: HeldDeletions;
}

export interface RevisionContext extends Pick<Context, "peers" | "wake"> {
  readonly runtime: SubscriptionRuntime;
  readonly destinations: Destinations;
  readonly approvals: ApprovalKeeper;
}

/**
 * The revision to apply, and why it is not the newest if it is not. Unreadable is never empty: the last good revision
 * stays enforced while the newest cannot be read, looks damaged, or waits for a dependency.
 */
export async function chooseRevision(
  { peers, wake, runtime, destinations, approvals }: RevisionContext,
  name: DestinationName,
  attempt: ReadResult,
  inventory: Inventory,
): Promise<ChosenRevision> {
  const { rendered: newest } = attempt;
  let { problem } = attempt;
  let held: HeldDeletions | undefined;
  const destination = await destinations.get(name);
  if (!problem && newest && newest !== runtime.enforced) {
    advanceIfReported(inventory, runtime, newest);
    problem = await destination.check(newest, inventory);
    if (newest.source !== inventory.checkpoint.source) problem ??= peers.dependencyProblem(runtime);
  }
  if (!problem && newest) {
    held = await approvals.holdDestruction(newest, inventory, destination);
    if (held) problem = new Problem("DeletionsHeld", `nothing of ${shortRevision(newest.revision)} is applied yet`);
    else if (newest !== runtime.enforced) runtime.enforce(newest);
  }

  const { enforced } = runtime;
  // One that was rendered for the other destination has that one's overrides.
  if (enforced && (enforced.spec.cluster === undefined) === (name === "local")) {
    // Labels and values can make the revision in force destroy clusters too.
    const isHeld = problem && (await approvals.holdDestruction(enforced, inventory, destination));
    return { rendered: isHeld ? undefined : enforced, problem, held };
  }
  // Not awaited, since it may have to fetch.
  const restored = runtime.restoreEnforced(() => restoreLastGood(inventory.checkpoint, runtime));
  void restored.then((isRestored) => isRestored && wake(runtime.key));
  return { problem, held };
}
