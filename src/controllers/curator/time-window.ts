import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { waiting } from "../../api/curator/conditions.ts";
import { formatJobMessage } from "../../api/curator/job-message.ts";
import { jobCondition } from "../../api/curator/keys.ts";
import { unfinished } from "../../api/curator/progress.ts";
import type { Run } from "../../api/curator/run.ts";
import { conditionTypeOf } from "../../api/curator/steps.ts";
import { annotations } from "../../api/keys.ts";
import { parseFullName } from "../../api/object.ts";
import { subscriptions } from "../../api/subscription.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { gateAt, whyClosed } from "../../subscription/schedule/gate.ts";
import { isAskingStep } from "./hop-works.ts";
import type { CuratorPatch } from "./patches.ts";

/** The Subscription is not watched, so an edit of its window is noticed this much later. */
const windowPoll = 30_000;

/**
 * A hop starts only inside the time window of the Subscription that applied the curator. Outside it, the run gives up
 * its Job, so that no deadline passes meanwhile. Undefined if the run may go on.
 */
export async function holdForWindow(
  { client, clock }: Cluster,
  curator: ClusterCurator,
  run: Run,
): Promise<{ change: CuratorPatch; retryAt: number } | undefined> {
  const [next] = unfinished(curator, run.steps);
  const host = curator.metadata.annotations?.[annotations.hostingSubscription];
  if (!host || !next || !isAskingStep(next.action) || curator.spec?.desiredCuration !== "upgrade") return undefined;
  const subscription = await client.get(subscriptions, parseFullName(host));
  const gate = gateAt({ timewindow: subscription?.spec.timewindow }, clock.now());
  if (gate.state === "open") return undefined;

  const why = whyClosed(gate);
  const message = `${formatJobMessage(undefined, run.curation)} Waiting - in Subscription ${host}, ${why}`;
  const isHeld = curator.spec.curatorJob === undefined;
  return {
    change: {
      ...(!isHeld && { spec: { curatorJob: null } }),
      conditions: [waiting(jobCondition, message)],
      droppedConditions: [conditionTypeOf(next.name)],
    },
    retryAt: Math.min(gate.until ?? Infinity, clock.now() + windowPoll),
  };
}
