import { groupBy } from "../../api/collections.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { progressOf, type StepProgress } from "../../api/curator/progress.ts";
import { fullName } from "../../api/object.ts";
import {
  goalOf,
  isStream,
  type ManagedClustersUpgrade,
  summarizeUpgrade,
  type UpgradedCluster,
  type UpgradePhase,
  type UpgradeState,
  upgradeStateOf,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import { type Alert, type Operation, type State, type StepView, type Tone, worstFirst } from "../model.ts";
import type { Suggest } from "./remedies.ts";

const curationTones: Record<StepProgress["state"] | "Idle", Tone> = {
  Failed: "bad",
  Running: "busy",
  Waiting: "busy",
  Succeeded: "good",
  Pending: "idle",
  Skipped: "idle",
  Idle: "idle",
};

export function curationOf(curator: ClusterCurator, suggest: Suggest): Operation {
  const { curation = "no curation", state, message, since, job, steps } = progressOf(curator);
  const key = fullName(curator.metadata);
  const { namespace = "" } = curator.metadata;
  const failed = steps.find((step) => step.state === "Failed");
  const present = failed ?? steps.find((step) => curationTones[step.state] === "busy");
  const log =
    failed && job ? suggest("Read the step's log")`kubectl logs -n ${namespace} job/${job} -c ${failed.name}` : [];
  return {
    kind: "Curation",
    key,
    title: curation,
    label: state,
    tone: state === "Pending" ? "busy" : curationTones[state],
    message: present ? `${present.name}: ${present.message}` : state === "Succeeded" ? "" : message,
    since,
    steps: steps.map(({ state: label, ...step }) => ({ ...step, label, tone: curationTones[label] })),
    clusters: [],
    remedies: state === "Failed" ? [...log, ...suggest("See every step")`fleetsync curations ${key}`] : [],
  };
}

const upgradeStates: Record<UpgradePhase, State> = {
  Pending: { label: "Not seen", tone: "warn" },
  Refused: { label: "Refused", tone: "bad" },
  Waiting: { label: "Waiting", tone: "warn" },
  Paused: { label: "Paused", tone: "warn" },
  InProgress: { label: "In progress", tone: "busy" },
  Blocked: { label: "Blocked", tone: "warn" },
  Complete: { label: "Complete", tone: "good" },
  Failed: { label: "Failed", tone: "bad" },
};

const clusterStates: Record<UpgradeState, State> = {
  NotStart: { label: "Not started", tone: "idle" },
  Blocked: { label: "Blocked", tone: "warn" },
  Initialized: { label: "Starting", tone: "busy" },
  Partial: { label: "Upgrading", tone: "busy" },
  Completed: { label: "Upgraded", tone: "good" },
  Failed: { label: "Failed", tone: "bad" },
};

type Part = "platform" | "operators";

function stateIn({ clusterUpgradeStatus, operatorsStatus }: UpgradedCluster, part: Part): State {
  const text = part === "platform" ? clusterUpgradeStatus?.state : operatorsStatus?.upgradeApproveState;
  return clusterStates[upgradeStateOf(text)];
}

export function upgradeOf(upgrade: ManagedClustersUpgrade, suggest: Suggest): Operation {
  const { metadata, spec: { ocpOperators } = {}, status = {} } = upgrade;
  const { phase, message } = summarizeUpgrade(upgrade);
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
            members.map((each) => stateIn(each, part)),
          ),
        )
      : [],
  );
  const clusters = stages.flatMap(([stage, members]) =>
    members.map((member) => ({
      name: member.name,
      stage,
      ...(parts.map((part) => stateIn(member, part)).sort(worstFirst)[0] ?? clusterStates.NotStart),
      message: member.operatorsStatus?.message ?? member.clusterUpgradeStatus?.message,
    })),
  );
  // An upgrade goes on past a cluster that failed, and that cluster needs someone now.
  const hasFailedCluster = phase === "InProgress" && clusters.some(({ tone }) => tone === "bad");
  const state: State = hasFailedCluster ? { label: "Failing", tone: "bad" } : upgradeStates[phase];
  const key = fullName(metadata);
  const remedies = {
    Pending: suggest("Find the cause")`fleetsync doctor`,
    Paused: suggest("Resume")`kubectl label mcu -n ${metadata.namespace ?? ""} ${metadata.name} subscription-pause-`,
    Waiting: suggest("See what is in the way")`fleetsync upgrade plan ${key}`,
  };
  const inspect =
    state.tone === "bad" || phase === "Blocked" ? suggest("See each cluster")`fleetsync upgrade status ${key}` : [];
  return {
    kind: "Upgrade",
    key,
    title: goal ? `to ${goal}` : isStream(upgrade) ? "by a stream" : "of operators",
    ...state,
    message,
    steps,
    clusters: clusters.sort(worstFirst),
    remedies: phase === "Pending" || phase === "Paused" || phase === "Waiting" ? remedies[phase] : inspect,
  };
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

export function operationAlerts(operation: Operation): Alert[] {
  const { kind, key, title, label, tone, message, since, steps, clusters, remedies } = operation;
  if (tone === "good" || tone === "idle") return [];
  const units: readonly State[] = kind === "Upgrade" ? clusters : steps;
  return [
    {
      id: `${kind} ${key}`,
      urgency: tone === "bad" ? "failing" : tone === "busy" ? "moving" : "notice",
      kind,
      subject: key,
      title: `${kind === "Upgrade" ? `Upgrade ${title}` : title.replace(/^./, (first) => first.toUpperCase())} ${label.toLowerCase()}`,
      message,
      since,
      progress: { done: units.filter((unit) => unit.tone === "good").length, total: units.length },
      remedies,
    },
  ];
}
