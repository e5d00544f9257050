import type { ClusterCurator } from "../../../api/curator/cluster-curator.ts";
import { runOf } from "../../../api/curator/run.ts";
import { fullName } from "../../../api/object.ts";
import { type ManifestWork, manifestWorks } from "../../../api/work/manifest-work.ts";
import { factsIn } from "../../../clusterversion/facts.ts";
import { judgeVersion } from "../../../clusterversion/progress.ts";
import { requestIn, versionWorkName } from "../../../clusterversion/request.ts";
import { holderOf, isAnswered, refusalOf } from "../../../clusterversion/works.ts";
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
import type { Limit, Limits } from "../limits.ts";
import { type Action, done, type StepContext, stepFailure, type Verdict } from "./step.ts";

const toAnswer: Limit = { milliseconds: 5 * 60_000, text: "5 minutes" };

interface Works {
  readonly probe: ManifestWork | undefined;
  readonly acknowledgement: ManifestWork | undefined;
  readonly version: ManifestWork | undefined;
}

/** Done once the controller has sent the request. This reaches the same refusals as it does, and reports them. */
export function judgeAsking(
  curator: ClusterCurator,
  hop: Hop,
  { probe, acknowledgement, version }: Works,
  limits: Limits,
): Verdict {
  if (stageOf(hop, version) === "version") return done;
  const briefly = limits.upgrade.milliseconds < toAnswer.milliseconds ? limits.upgrade : toAnswer;
  const wait = (why: string, limit: Limit): Verdict => ({ state: "waiting", why, limit, notice: `Waiting - ${why}` });
  const facts = factsIn(probe);
  if (!facts)
    return wait(
      isAnswered(probe) ? "the cluster reports no ClusterVersion" : "the cluster's agent has not answered",
      briefly,
    );

  const holder = version && !version.metadata.deletionTimestamp && holderOf(version);
  if (holder && holder !== `${curator.kind} ${fullName(curator.metadata)}`)
    return wait(`the cluster is being upgraded by ${holder}`, limits.upgrade);
  const refusal = acknowledgement?.status?.resourceStatus?.manifests?.map(refusalOf).find(Boolean);
  if (refusal) return wait(`the removed APIs could not be acknowledged: ${refusal}`, briefly);
  const plan = planHop(curator, hop, facts, version);
  if (plan.stage === "refused") return { state: "failed", why: plan.why };
  return plan.stage === "channel"
    ? wait(`the channel does not offer ${hop.wanted.version}`, briefly)
    : wait("the hub has not sent the request", limits.upgrade);
}

export function judgeHop(hop: Hop, work: ManifestWork | undefined, limits: Limits): Verdict {
  const wait = (why: string): Verdict => ({
    state: "waiting",
    why,
    limit: limits.upgrade,
    notice: `Upgrade status - ${why}`,
  });
  if (!work || stageOf(hop, work) !== "version") return wait("the hub has not sent the request");
  const { state, message } = judgeVersion(requestIn(work), work);
  if (state !== "Completed") return wait(message);
  // A cluster that was at the version, or on its way, has not been asked for it again.
  const facts = factsIn(work);
  const isThere = !hop.wanted.version || hasReached(hop, facts?.completedVersion);
  return isThere ? done : wait(facts?.conditions.Progressing.message ?? `updating to ${hop.wanted.version}`);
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
      judgeAsking(
        step.curator,
        hop,
        { probe: probe(), acknowledgement: acknowledgement(), version: version() },
        step.limits,
      ),
    );
  };
}

export function monitorHop(kind: HopKind): Action {
  return async (step) => {
    const hop = hopOf(kind, step.target.name, step.runId, step.upgrade);
    const version = await follow(step, versionWorkName(hop.cluster));
    await step.until("Timed out waiting for the upgrade", () => judgeHop(hop, version(), step.limits));
  };
}
