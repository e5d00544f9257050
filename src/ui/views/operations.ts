import { groupBy } from "../../api/collections.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { progressOf, type StepProgress } from "../../api/curator/progress.ts";
import { fullName } from "../../api/object.ts";
import {
  goalOf,
  isStream,
  type ManagedClustersUpgrade,
  type UpgradedCluster,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import { controllerScope, isSilent, unlessSilent } from "../../verdict/hub.ts";
import { judgeCuration, judgeUpgrade, judgeUpgradedCluster } from "../../verdict/operations.ts";
import { type Verdict, worstOf } from "../../verdict/verdict.ts";
import {
  type Alert,
  type Judged,
  type Operation,
  type Remedy,
  type State,
  type StepView,
  type Tone,
  worstFirst,
} from "../model.ts";
import type { ViewContext } from "./hub.ts";
import type { Suggest } from "./remedies.ts";
import { alertOf, judged, type ReasonLabels } from "./verdicts.ts";

interface ShownOperation {
  readonly view: Operation;
  readonly alerts: readonly Alert[];
}

const labels: ReasonLabels = {
  NotObserved: "Not seen",
  Upgrading: "In progress",
  UpgradeComplete: "Complete",
  UpgradeFailing: "Failing",
  UpgradeFailed: "Failed",
  UpgradeRefused: "Refused",
  CurationFailed: "Failed",
};
const clusterLabels: ReasonLabels = { ...labels, Upgrading: "Upgrading", UpgradeComplete: "Upgraded" };

const stepTones: Record<StepProgress["state"], Tone> = {
  Failed: "bad",
  Running: "busy",
  Waiting: "busy",
  Succeeded: "good",
  Pending: "idle",
  Skipped: "idle",
};

export function curationOf(curator: ClusterCurator, { suggest, hubFor }: ViewContext): ShownOperation {
  const { curation = "no curation", job, steps } = progressOf(curator);
  const verdict = whileUnderWay(judgeCuration(curator), hubFor(controllerScope("curator")));
  const key = fullName(curator.metadata);
  const { namespace = "" } = curator.metadata;
  const failed = steps.find((step) => step.state === "Failed");
  const log =
    failed && job ? suggest("Read the step's log")`kubectl logs -n ${namespace} job/${job} -c ${failed.name}` : [];
  return withAlerts(verdict, {
    kind: "Curation",
    key,
    title: curation,
    steps: steps.map(({ state: label, ...step }) => ({ ...step, label, tone: stepTones[label] })),
    clusters: [],
    remedies: verdict.state === "failed" ? [...log, ...suggest("See every step")`fleetsync curations ${key}`] : [],
  });
}

/** What has finished stays finished, whatever becomes of the hub. */
function whileUnderWay(verdict: Verdict, hub: Verdict): Verdict {
  return verdict.state === "healthy" ? verdict : unlessSilent(verdict, hub);
}

type Part = "platform" | "operators";

export function upgradeOf(upgrade: ManagedClustersUpgrade, { suggest, hubFor }: ViewContext): ShownOperation {
  const { metadata, spec: { ocpOperators } = {}, status = {} } = upgrade;
  const verdict = whileUnderWay(judgeUpgrade(upgrade), hubFor(controllerScope("upgrade")));
  const goal = goalOf(upgrade);
  const parts: Part[] = goal ? ["platform"] : [];
  if (ocpOperators?.approveAllUpgrades || ocpOperators?.include?.length) parts.push("operators");
  const { canaryClusters = [], clusters: rest = [] } = status;
  const stages = [
    ["Canaries", canaryClusters] as const,
    ...groupBy(rest, ({ stage }) => stage ?? (canaryClusters.length > 0 ? "The rest" : "All")),
  ];

  const steps = stages.flatMap(([stage, members]) =>
    members.length > 0
      ? parts.map((part) =>
          stepOf(
            `${stage}: ${part}`,
            members.map((each) => judged(judgeUpgradedCluster(each, part))),
          ),
        )
      : [],
  );
  const [firstPart = "platform", ...otherParts] = parts;
  const stateOf = (member: UpgradedCluster): Omit<StepView, "name"> => {
    const worst = worstOf(
      judgeUpgradedCluster(member, firstPart),
      ...otherParts.map((part) => judgeUpgradedCluster(member, part)),
    );
    return { ...judged(worst, clusterLabels), message: worst.message || member.clusterUpgradeStatus?.message };
  };
  const clusters = stages.flatMap(([stage, members]) =>
    members.map((member) => ({ name: member.name, stage, ...stateOf(member) })),
  );
  return withAlerts(verdict, {
    kind: "Upgrade",
    key: fullName(metadata),
    title: goal ? `to ${goal}` : isStream(upgrade) ? "by a stream" : "of operators",
    steps,
    clusters: clusters.sort(worstFirst),
    remedies: remediesFor(upgrade, verdict, suggest),
  });
}

function remediesFor(upgrade: ManagedClustersUpgrade, { state, reason }: Verdict, suggest: Suggest): Remedy[] {
  const { namespace = "", name } = upgrade.metadata;
  const key = fullName(upgrade.metadata);
  if (state === "unknown") return suggest("Find the cause")`fleetsync doctor`;
  if (reason === "Paused") return suggest("Resume")`kubectl label mcu -n ${namespace} ${name} subscription-pause-`;
  if (reason === "Waiting") return suggest("See what is in the way")`fleetsync upgrade plan ${key}`;
  return state === "failed" || state === "waiting" ? suggest("See each cluster")`fleetsync upgrade status ${key}` : [];
}

function stepOf(name: string, states: readonly State[]): StepView {
  const amount = (wanted: Tone): number => states.filter(({ tone }) => tone === wanted).length;
  const [done, failed, running] = [amount("good"), amount("bad"), amount("busy")];
  return {
    name,
    label: `${done} of ${states.length}`,
    tone: failed > 0 ? "bad" : done === states.length ? "good" : done + running > 0 ? "busy" : "idle",
    message: [running > 0 && `${running} in progress`, failed > 0 && `${failed} failed`].filter(Boolean).join(", "),
  };
}

function withAlerts(verdict: Verdict, operation: Omit<Operation, keyof Judged | "message">): ShownOperation {
  const { kind, key, title, steps, clusters, remedies } = operation;
  const message = verdict.reason === "Succeeded" ? "" : verdict.message;
  const view = { ...operation, ...judged(verdict, labels), message, since: verdict.since };
  const name = kind === "Upgrade" ? `Upgrade ${title}` : title.replace(/^./, (first) => first.toUpperCase());
  const units: readonly State[] = kind === "Upgrade" ? clusters : steps;
  const progress = { done: units.filter((unit) => unit.tone === "good").length, total: units.length };
  const details = { title: `${name} ${view.label.toLowerCase()}`, progress, remedies };
  return { view, alerts: isSilent(verdict) ? [] : alertOf(verdict, kind, key, details) };
}
