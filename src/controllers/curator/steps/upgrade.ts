import type { ClusterCurator } from "../../../api/curator/cluster-curator.ts";
import { runOf } from "../../../api/curator/run.ts";
import { type ManifestWork, manifestWorks } from "../../../api/work/manifest-work.ts";
import { reportedVersionIn } from "../../../clusterversion/feedback.ts";
import { versionProgressOf } from "../../../clusterversion/progress.ts";
import { requestIn, versionWorkName } from "../../../clusterversion/request.ts";
import { holderName, holderOf, isAnswered, refusalOf } from "../../../clusterversion/works.ts";
import {
  acknowledgementName,
  type Hop,
  type HopKind,
  hasReached,
  hopOf,
  planHop,
  probeName,
  stageOf,
} from "../hops.ts";
import type { Timeouts } from "../timeouts.ts";
import { type Action, done, type StepCheck, type StepContext, stepFailure, waitingFor } from "./step.ts";

interface Works {
  readonly probe: ManifestWork | undefined;
  readonly acknowledgement: ManifestWork | undefined;
  readonly version: ManifestWork | undefined;
}

/** Done once the controller has sent the request. It repeats the controller's validation, in order to report a refusal. */
export function checkHopRequested(
  curator: ClusterCurator,
  hop: Hop,
  { probe, acknowledgement, version }: Works,
  timeouts: Timeouts,
): StepCheck {
  if (stageOf(hop, version) === "version") return done;
  const reportedVersion = reportedVersionIn(probe);
  if (!reportedVersion)
    return waitingFor(
      isAnswered(probe) ? "the cluster reports no ClusterVersion" : "the cluster's agent has not answered",
      timeouts.offer,
    );

  const holder = version && !version.metadata.deletionTimestamp && holderOf(version);
  if (holder && holder !== holderName(curator))
    return waitingFor(`the cluster is being upgraded by ${holder}`, timeouts.upgrade);
  const refusal = acknowledgement?.status?.resourceStatus?.manifests?.map(refusalOf).find(Boolean);
  if (refusal) return waitingFor(`the admin gates could not be acknowledged: ${refusal}`, timeouts.offer);
  const plan = planHop(curator, hop, reportedVersion, version);
  if (plan.stage === "refused") return { state: "failed", why: plan.why };
  if (plan.stage === "held") return waitingFor(plan.why, timeouts.upgrade);
  return plan.stage === "channel"
    ? waitingFor(`the channel does not offer ${hop.wanted.version}`, timeouts.offer)
    : waitingFor("the hub has not sent the request", timeouts.upgrade);
}

export function checkHop(hop: Hop, work: ManifestWork | undefined, timeouts: Timeouts): StepCheck {
  const wait = (why: string): StepCheck => waitingFor(why, timeouts.upgrade, "Upgrade status");
  if (!work || stageOf(hop, work) !== "version") return wait("the hub has not sent the request");
  const { state, message } = versionProgressOf(requestIn(work), work);
  if (state !== "Completed") return wait(message);
  // A cluster that was at the version, or on its way, has not been asked for it again.
  const reportedVersion = reportedVersionIn(work);
  const isThere = !hop.wanted.version || hasReached(hop, reportedVersion?.completedVersion);
  return isThere ? done : wait(reportedVersion?.conditions.Progressing.message ?? `updating to ${hop.wanted.version}`);
}

async function follow(step: StepContext, name: string): Promise<() => ManifestWork | undefined> {
  if (runOf(step.curator)?.id !== step.runId)
    throw stepFailure("this step works only in the Job of an upgrade; set spec.desiredCuration to upgrade");
  const where = { namespace: step.target.namespace, name };
  const works = await step.watch(manifestWorks, where);
  return () => works.get(where);
}

export function askForHop(kind: HopKind): Action {
  return async (step) => {
    const hop = hopOf(kind, step.target.name, step.runId, step.upgrade);
    const probe = await follow(step, probeName(hop));
    const acknowledgement = await follow(step, acknowledgementName(hop));
    const version = await follow(step, versionWorkName(hop.cluster));
    await step.until("Timed out asking for the upgrade", () =>
      checkHopRequested(
        step.curator,
        hop,
        { probe: probe(), acknowledgement: acknowledgement(), version: version() },
        step.timeouts,
      ),
    );
  };
}

export function monitorHop(kind: HopKind): Action {
  return async (step) => {
    const hop = hopOf(kind, step.target.name, step.runId, step.upgrade);
    const version = await follow(step, versionWorkName(hop.cluster));
    await step.until("Timed out waiting for the upgrade", () => checkHop(hop, version(), step.timeouts));
  };
}
