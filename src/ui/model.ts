/** All that the server tells the page. Nothing of a Kubernetes object gets there unless it has a field here. */

import { needsAttention, type VerdictState } from "../verdict/verdict.ts";

export type Tone = "bad" | "warn" | "unknown" | "busy" | "idle" | "good";

export interface State {
  readonly label: string;
  readonly tone: Tone;
}

/** A state that shows one of `src/verdict`'s. */
export interface Judged extends State {
  readonly verdict: VerdictState;
}

export interface CommitView {
  readonly revision: string;
  readonly subject?: string;
  readonly author?: string;
  readonly comparedWith?: string;
}

export interface Remedy {
  readonly purpose: string;
  readonly command: string;
}

export interface Alert {
  readonly id: string;
  /** `moving` is work in progress, which needs no action. */
  readonly urgency: "failing" | "decision" | "unknown" | "notice" | "moving";
  readonly kind: "Subscription" | "Cluster" | "Curation" | "Upgrade" | "Notifier" | "Hub";
  /** One outage can affect many objects, which then share an alert. */
  readonly subjects: readonly string[];
  readonly title: string;
  readonly message: string;
  readonly since?: string;
  readonly commit?: CommitView;
  readonly progress?: { readonly done: number; readonly total: number };
  readonly remedies: readonly Remedy[];
}

export interface StepView extends State {
  readonly name: string;
  readonly message?: string;
  readonly since?: string;
}

/** Clusters on which a Subscription has the same revision, sync state and health. */
export interface ClusterGroupView extends Judged {
  readonly sync: string;
  readonly health: string;
  readonly revision?: string;
  readonly transport?: string;
  readonly stage?: string;
  readonly message?: string;
  /** Positions in `DashboardFleet.clusters`. */
  readonly clusters: readonly number[];
}

export interface SubscriptionView extends Judged {
  readonly key: string;
  readonly message: string;
  readonly revision?: string;
  readonly attemptedRevision?: string;
  /** The commit that last changed its objects. */
  readonly commit?: CommitView;
  readonly objects?: number;
  readonly updated?: string;
  readonly clusterGroups: readonly ClusterGroupView[];
  /** Changes whenever its details may have. */
  readonly version: string;
}

export interface ClusterView extends State {
  /** Absent for the hub's own cluster, and for one that is not listed. */
  readonly verdict?: VerdictState;
  readonly name: string;
  /** The cluster that holds the Subscriptions. */
  readonly isHub?: boolean;
  /** Named by a report, but not among the ManagedClusters that the user can list. */
  readonly isUnlisted?: boolean;
  readonly set?: string;
  readonly version?: string;
  /** What its agent reads. */
  readonly transport?: string;
  readonly message?: string;
}

export interface DashboardFleet {
  readonly clusters: readonly ClusterView[];
  readonly subscriptions: readonly SubscriptionView[];
}

export interface ObjectView extends State {
  readonly kind: string;
  readonly name: string;
  readonly message?: string;
}

/** Asked for one Subscription at a time, since its lists are long. */
export interface Details {
  readonly conditions: readonly StepView[];
  readonly rollout?: State & {
    readonly revision: string;
    readonly message?: string;
    readonly stages: readonly StepView[];
  };
  readonly held?: {
    readonly revision: string;
    readonly count: number;
    readonly objects: readonly string[];
    readonly omitted?: number;
  };
  readonly history: readonly { readonly revision: string; readonly since: string }[];
  readonly notices: readonly string[];
  readonly objects: readonly ObjectView[];
  /** Why the objects could not be read. */
  readonly objectsError?: string;
}

export interface ImageSetView {
  readonly name: string;
  readonly channel?: string;
  readonly version?: string;
  readonly architecture?: string;
  readonly isVisible: boolean;
  readonly hiddenBecause?: string;
  readonly owner?: string;
}

export interface VersionView extends State {
  readonly name: string;
  readonly type: string;
  readonly version?: string;
  readonly newest?: string;
  readonly channel?: string;
  readonly architecture?: string;
  readonly offered?: string;
  readonly upgradeable?: string;
  readonly message: string;
}

export interface Operation extends Judged {
  readonly kind: "Curation" | "Upgrade";
  readonly key: string;
  readonly title: string;
  readonly message: string;
  readonly since?: string;
  readonly steps: readonly StepView[];
  readonly clusters: readonly (StepView & { readonly stage: string })[];
  readonly remedies: readonly Remedy[];
}

/** What stands between a Subscription and the one that it is promoted from. */
export interface PromotionGate extends State {
  readonly message: string;
  readonly candidate?: string;
  readonly soakEndsAt?: string;
}

/** Subscriptions in the order in which a revision reaches them. The first may be one that is not listed. */
export interface PromotionChain {
  readonly steps: readonly { readonly key: string; readonly gate?: PromotionGate }[];
}

export interface HubView extends Judged {
  readonly message: string;
}

/** A kind that cannot be read, so that the page must not show it as empty. */
export interface UnreadableKind {
  readonly kind: string;
  readonly why: "absent" | "forbidden" | "failed";
}

export interface ConnectionInfo {
  readonly context: string;
  readonly namespace?: string;
  readonly isLoading: boolean;
  /** Present while the API server does not answer. */
  readonly outage?: string;
  readonly unreadableKinds: readonly UnreadableKind[];
}

/** The first event of a stream has every section, and each later one those that changed. */
export interface DashboardSnapshot {
  readonly origin: ConnectionInfo;
  readonly hub: HubView;
  readonly alerts: readonly Alert[];
  readonly fleet: DashboardFleet;
  readonly promotions: readonly PromotionChain[];
  readonly imageSets: readonly ImageSetView[];
  readonly versions: readonly VersionView[];
  readonly operations: readonly Operation[];
}

const tones: readonly Tone[] = ["bad", "warn", "unknown", "busy", "idle", "good"];

export function worstFirst(a: { tone: Tone }, b: { tone: Tone }): number {
  return tones.indexOf(a.tone) - tones.indexOf(b.tone);
}

export function isTrouble(judged: { readonly verdict?: VerdictState } | undefined): boolean {
  return judged?.verdict !== undefined && needsAttention({ state: judged.verdict });
}

export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
