import { z } from "zod";
import { conditionPath, findCondition } from "../conditions.ts";
import { ageColumn, defaulted, defineKind, type ObjectOf } from "../kind.ts";
import { conditions, labelSelector, time } from "../schema.ts";

export const upgradeDefaults = { maxConcurrency: 10, clusterUpgradeTimeout: "3h", operatorsUpgradeTimeout: "20m" };

export const upgradeAnnotations = {
  /** How long operators must stay up to date before no further hop is expected. */
  operatorsSettle: "fleetsync.io/operators-settle",
  stream: "fleetsync.io/upgrade-stream",
  streamRange: "fleetsync.io/upgrade-stream-range",
  streamMinAge: "fleetsync.io/upgrade-stream-min-age",
  streamSubscription: "fleetsync.io/upgrade-stream-subscription",
  acknowledge: "fleetsync.io/upgrade-acknowledge",
  window: "fleetsync.io/upgrade-window",
  zoneLabel: "fleetsync.io/upgrade-zone-label",
  placement: "fleetsync.io/upgrade-placement",
  soak: "fleetsync.io/upgrade-soak",
  maxFailures: "fleetsync.io/upgrade-max-failures",
  /** Each new value retries what failed, as an edit of the spec does. */
  retry: "fleetsync.io/upgrade-retry",
  /** Written by the controller: what the status is about, and when each running phase began. */
  record: "fleetsync.io/upgrade-record",
} as const;

export const upgradeReasons = {
  selected: "ManagedClustersSelected",
  notSelected: "ManagedClustersNotSelected",
  applied: "ManagedClustersUpgradeApplied",
  complete: "ManagedClustersUpgradeComplete",
  canaryComplete: "ManagedClustersCanaryUpgradeComplete",
  failed: "ManagedClustersUpgradeFailed",
  canaryFailed: "ManagedClustersCanaryUpgradeFailed",
  refused: "ManagedClustersUpgradeRefused",
  conflict: "ManagedClustersUpgradeConflict",
  paused: "ManagedClustersUpgradePaused",
  blocked: "ManagedClustersUpgradeBlocked",
  following: "ManagedClustersUpgradeFollowing",
} as const;

export const upgradeStates = ["NotStart", "Blocked", "Initialized", "Partial", "Completed", "Failed"] as const;
export type UpgradeState = (typeof upgradeStates)[number];

const choice = z.object({
  clusters: z
    .array(z.object({ name: z.string() }))
    .optional()
    .describe("By name, or by the label `name`. If there are any, the selector is ignored."),
  clusterSelector: labelSelector.optional().describe("Absent selects none, and {} all."),
});

const operators = z.array(z.object({ name: z.string(), namespace: z.string() }));

const spec = choice.extend({
  clusterVersion: z
    .object({
      version: z.string().describe("OpenShift's or, for Cluster API clusters, Kubernetes'."),
      channel: z.string().optional(),
      upstream: z.string().optional(),
      image: z.string().optional(),
    })
    .optional(),
  ocpOperators: z
    .object({
      approveAllUpgrades: defaulted(z.boolean(), false),
      include: operators.optional().describe("OLM Subscriptions. If there are any, only these are upgraded."),
      exclude: operators.optional().describe("OLM Subscriptions that are never upgraded."),
    })
    .optional(),
  upgradeStrategy: z
    .object({
      canaryClusters: choice.optional().describe("These go first, and all must succeed before any other starts."),
      maxConcurrency: defaulted(z.int(), upgradeDefaults.maxConcurrency),
      clusterUpgradeTimeout: defaulted(z.string(), upgradeDefaults.clusterUpgradeTimeout),
      operatorsUpgradeTimeout: defaulted(z.string(), upgradeDefaults.operatorsUpgradeTimeout),
    })
    .optional(),
});

const state = z.string().describe(`One of ${upgradeStates.join(", ")}.`);

const clusterStatus = z.object({
  name: z.string(),
  clusterID: z.string(),
  clusterUpgradeStatus: z
    .object({ state, verified: defaulted(z.boolean(), false), message: z.string() })
    .partial()
    .optional(),
  operatorsStatus: z.object({ upgradeApproveState: state, message: z.string() }).partial().optional(),
  failing: z
    .boolean()
    .optional()
    .describe("The cluster reports a failure in the phase under way, and may yet recover."),
  stage: z.string().optional(),
  deadline: time.optional().describe("When the phase under way fails."),
});

export const managedClustersUpgrades = defineKind({
  group: "cluster.open-cluster-management-extension.io",
  version: "v1beta1",
  kind: "ManagedClustersUpgrade",
  plural: "managedclustersupgrades",
  namespaced: true,
  shortNames: ["mcu"],
  statusSubresource: true,
  columns: [
    { name: "Version", type: "string", jsonPath: ".spec.clusterVersion.version" },
    { name: "In Progress", type: "string", jsonPath: conditionPath("InProgress", "status") },
    { name: "Complete", type: "string", jsonPath: conditionPath("Complete", "status") },
    { name: "Failed", type: "string", jsonPath: conditionPath("Failed", "status") },
    ageColumn,
    { name: "Message", type: "string", jsonPath: conditionPath("InProgress", "message"), priority: 1 },
  ],
  schema: z
    .object({
      spec,
      status: z
        .object({
          release: z.string().describe("The version that a stream has reached."),
          clusters: z.array(clusterStatus),
          canaryClusters: z.array(clusterStatus),
          conditions,
        })
        .partial(),
    })
    .partial()
    .describe("An upgrade of OpenShift, of its operators or of both, on any clusters of this hub."),
});

export type ManagedClustersUpgrade = ObjectOf<typeof managedClustersUpgrades>;
export type ClusterChoice = z.infer<typeof choice>;
export type UpgradedCluster = z.infer<typeof clusterStatus>;

/** Anything unknown, the original's `NotStarted` included, has not started. */
export function upgradeStateOf(text: string | undefined): UpgradeState {
  return upgradeStates.find((each) => each === text) ?? "NotStart";
}

/** `Pending` means that no controller has seen this spec yet. */
export type UpgradePhase =
  "Pending" | "Refused" | "Waiting" | "Paused" | "InProgress" | "Blocked" | "Complete" | "Failed";

/** The phase of a whole upgrade, with a one-line message. */
export function summarizeUpgrade({ metadata, status }: ManagedClustersUpgrade): {
  phase: UpgradePhase;
  message: string;
} {
  const [selected, inProgress, complete, failed, paused, blocked] = [
    "Selected",
    "InProgress",
    "Complete",
    "Failed",
    "Paused",
    "Blocked",
  ].map((type) => findCondition(status?.conditions, type));
  if (!selected || (selected.observedGeneration ?? metadata.generation) !== metadata.generation)
    return { phase: "Pending", message: "not seen yet; if this lasts, check that fleetsync is running" };
  if (failed?.reason === upgradeReasons.refused) return { phase: "Refused", message: failed.message };
  if (complete?.status === "True") return { phase: "Complete", message: complete.message };
  if (inProgress?.status === "True") return { phase: paused ? "Paused" : "InProgress", message: inProgress.message };
  if (failed?.status === "True") return { phase: "Failed", message: failed.message };
  if (blocked?.status === "True") return { phase: "Blocked", message: blocked.message };
  return { phase: "Waiting", message: selected.message };
}

/** The version that the upgrade is taking its clusters to. */
export function goalOf({ spec, status }: ManagedClustersUpgrade): string | undefined {
  return spec?.clusterVersion?.version ?? status?.release;
}

export function isStream({ metadata }: ManagedClustersUpgrade): boolean {
  return metadata.annotations?.[upgradeAnnotations.stream] !== undefined;
}

/** Unless it follows a stream, an upgrade that has ended does nothing more until it is edited or retried. */
export function hasEnded(upgrade: ManagedClustersUpgrade): boolean {
  return ["Complete", "Failed"].includes(summarizeUpgrade(upgrade).phase);
}
