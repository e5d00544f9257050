import { truncate } from "../../api/text.ts";
import type { HealthCheck, StatusView } from "./health-checks.ts";
import { conditions, failed, healthy, progressing, statusFields, unknown, unobserved } from "./health-checks.ts";

/** The health of the Operator Lifecycle Manager's kinds. */

const unreported = unknown("OLM has not reported on it");

function withReason(fact: string, status: StatusView): string {
  return truncate([fact, status.field("reason"), status.field("message")].filter(Boolean).join(": "), 300);
}

const installFailures = ["InstallPlanFailed", "BundleUnpackFailed"];
const installSteps = ["InstallPlanPending", "InstallPlanMissing", "BundleUnpacking"];

export const subscription: HealthCheck = {
  needsEveryField: true,
  reads: [
    ...statusFields("state", "installedCSV"),
    ...conditions([...installFailures, ...installSteps, "ResolutionFailed"], "status", "reason", "message"),
    ...conditions(["CatalogSourcesUnhealthy"], "status"),
  ],
  assess(status) {
    const [state, installed] = [status.field("state"), status.field("installedCSV")];
    const failure = installFailures.find((type) => status.holds(type));
    if (failure) return failed(status.explain(failure));
    if (status.holds("ResolutionFailed")) {
      // Nothing resolves while a catalog starts, as one does that came with the same commit.
      const lacksCatalog =
        status.holds("CatalogSourcesUnhealthy") || status.reason("ResolutionFailed") === "ErrorPreventedResolution";
      return (lacksCatalog ? progressing : failed)(status.explain("ResolutionFailed"));
    }
    if (state === "UpgradeFailed") return failed("its upgrade failed");
    // Manual approval is how a version is pinned, and so an upgrade may wait for ever.
    const isPinned = status.holds("InstallPlanPending") && status.reason("InstallPlanPending") === "RequiresApproval";
    if (installed && (state === "AtLatestKnown" || isPinned)) {
      const message = isPinned ? "an upgrade waits for approval" : "";
      // OLM calls an operator installed as soon as its ClusterServiceVersion exists.
      return { ...healthy, message, related: { kind: "ClusterServiceVersion", name: String(installed) } };
    }
    const step = installSteps.find((type) => status.holds(type));
    if (step) return progressing(status.explain(step));
    return state ? progressing(`its state is ${truncate(String(state), 50)}`) : unreported;
  },
};

export const serviceVersion: HealthCheck = {
  needsEveryField: true,
  reads: statusFields("phase", "reason", "message"),
  assess(status) {
    const phase = status.field("phase");
    if (!phase) return unreported;
    if (phase === "Succeeded") return healthy;
    return (phase === "Failed" ? failed : progressing)(withReason(`its phase is ${phase}`, status));
  },
};

export const installPlan: HealthCheck = {
  needsEveryField: true,
  reads: [...statusFields("phase"), ...conditions(["Installed"], "status", "reason", "message")],
  assess(status) {
    const phase = status.field("phase");
    if (!phase) return unreported;
    if (phase === "Failed") return failed(status.explain("Installed"));
    return phase === "Complete" ? healthy : progressing(withReason(`its phase is ${phase}`, status));
  },
};

const connection = ["connectionState", "lastObservedState"];

export const catalogSource: HealthCheck = {
  needsEveryField: true,
  reads: [{ path: ["status", ...connection] }, ...statusFields("reason", "message")],
  assess(status) {
    if (status.field("reason") === "SpecInvalidError") return failed(withReason("it is refused", status));
    const state = status.field(...connection);
    if (state === "READY") return healthy;
    // TRANSIENT_FAILURE is also the state of every catalog whose Pod is starting.
    return state || status.field("reason")
      ? progressing(withReason(`its connection is ${state ?? "not made"}`, status))
      : unreported;
  },
};

const groupFailures = ["MultipleOperatorGroup", "OperatorGroupServiceAccount"];

export const operatorGroup: HealthCheck = {
  needsEveryField: true,
  reads: [...statusFields("lastUpdated"), ...conditions(groupFailures, "status", "reason", "message")],
  assess(status) {
    const failure = groupFailures.find((type) => status.holds(type));
    if (failure) return failed(status.explain(failure));
    return status.field("lastUpdated") ? healthy : unreported;
  },
};

/** In OLM v1, Progressing stays true at rest, and only its reason tells. */
function olmV1(goal: string): HealthCheck {
  return {
    needsEveryField: true,
    reads: conditions(["Progressing", goal], "status", "reason", "message", "observedGeneration"),
    assess(status) {
      if (!status.condition("Progressing")) return unreported;
      if (status.isStaleCondition("Progressing")) return unobserved;
      if (status.denies("Progressing")) return failed(status.explain("Progressing"));
      if (status.reason(goal) === "UserSpecifiedUnavailable") return healthy;
      if (status.reason("Progressing") !== "Succeeded") return progressing(status.explain("Progressing"));
      return status.holds(goal) ? healthy : progressing(status.explain(goal));
    },
  };
}

export const clusterExtension = olmV1("Installed");
export const clusterCatalog = olmV1("Serving");
