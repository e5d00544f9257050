import { configMaps } from "../../../api/builtin.ts";
import { findCondition } from "../../../api/conditions.ts";
import { fullName, type Resource } from "../../../api/object.ts";
import { clusterServiceVersions, installPlans, operatorSubscriptions } from "../../../api/upgrade/olm.ts";
import type { ManifestStatus, ManifestWork } from "../../../api/work/manifest-work.ts";
import { type Feedback, feedbackIn, refusalOf, textIn } from "../../../clusterversion/works.ts";
import { listing, readListing } from "./listing.ts";
import { longestList, type RequiredObjects } from "./work.ts";

export interface ObservedSubscription {
  readonly package: string | undefined;
  readonly current: string | undefined;
  readonly installed: string | undefined;
  readonly plan: string | undefined;
  /** OLM knows of an upgrade, whether or not it has made the plan yet. */
  readonly isBehind: boolean;
  readonly whyUnresolved: string | undefined;
}

export interface ObservedInstallPlan {
  readonly isApproved: boolean;
  readonly phase: string | undefined;
  readonly message: string | undefined;
  readonly serviceVersions: readonly string[];
  readonly owners: readonly string[];
  /** Why the agent could not approve it. */
  readonly refusal: string | undefined;
}

/** `unserved`: the cluster lacks the kind. `unread`: no answer yet, which must never pass for absence. */
export type FeedbackLookup<T> = T | "absent" | "unserved" | "unread";

/**
 * A cluster's OLM objects, as a work's status shows them. Each lookup is added to `needs`, so that the next work reads
 * that object.
 */
export class ObservedOperators {
  readonly needs: RequiredObjects = {
    listing: false,
    subscriptions: new Set(),
    plans: new Set(),
    serviceVersions: new Set(),
    approvals: new Set(),
  };
  /** Why the agent could not read something that was asked for. */
  unreadable: string | undefined;
  readonly #statuses = new Map<string, ManifestStatus>();

  constructor(work: ManifestWork | undefined) {
    for (const status of work?.status?.resourceStatus?.manifests ?? []) {
      const { kind, namespace, name = "" } = status.resourceMeta;
      this.#statuses.set(`${kind} ${fullName({ namespace, name })}`, status);
    }
  }

  listing(): ReturnType<typeof readListing> {
    this.needs.listing = true;
    return readListing(feedbackIn(this.#status(configMaps, fullName(listing))));
  }

  subscription(key: string): FeedbackLookup<ObservedSubscription> {
    this.needs.subscriptions.add(key);
    return this.#lookUp(operatorSubscriptions, key, (feedback) => ({
      package: textIn(feedback, "package"),
      current: textIn(feedback, "current"),
      installed: textIn(feedback, "installed"),
      plan: textIn(feedback, "plan"),
      isBehind: String(feedback.state).startsWith("Upgrade") || feedback.unpacking === "True",
      whyUnresolved: feedback.unresolved === "True" ? (textIn(feedback, "whyUnresolved") ?? "") : undefined,
    }));
  }

  plan(key: string): FeedbackLookup<ObservedInstallPlan> {
    this.needs.plans.add(key);
    const list = (feedback: Feedback, name: string): string[] =>
      Array.from({ length: longestList + 1 }, (_, index) => textIn(feedback, `${name}${index}`) ?? []).flat();
    return this.#lookUp(installPlans, key, (feedback) => ({
      isApproved: feedback.approved === true,
      phase: textIn(feedback, "phase"),
      message: textIn(feedback, "message"),
      serviceVersions: list(feedback, "csv"),
      owners: list(feedback, "owner"),
      refusal: refusalOf(this.#status(installPlans, key)),
    }));
  }

  serviceVersion(key: string): FeedbackLookup<{ phase: string | undefined; message: string | undefined }> {
    this.needs.serviceVersions.add(key);
    return this.#lookUp(clusterServiceVersions, key, (feedback) => ({
      phase: textIn(feedback, "phase"),
      message: textIn(feedback, "message"),
    }));
  }

  #status({ kind }: Resource, key: string): ManifestStatus | undefined {
    return this.#statuses.get(`${kind} ${key}`);
  }

  #lookUp<T>(resource: Resource, key: string, read: (feedback: Feedback) => T): FeedbackLookup<T> {
    const status = this.#status(resource, key);
    const available = findCondition(status?.conditions, "Available");
    if (available?.status === "False") return "absent";
    if (available?.reason === "IncompleteResourceMeta") return "unserved";
    if (available?.status === "Unknown") this.unreadable = `${resource.kind} ${key}: ${available.message}`;
    const feedback = feedbackIn(status);
    return available?.status === "True" && Object.keys(feedback).length > 0 ? read(feedback) : "unread";
  }
}
