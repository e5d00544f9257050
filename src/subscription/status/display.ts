import { findCondition } from "../../api/conditions.ts";
import { isPaused } from "../../api/keys.ts";
import type { Subscription } from "../../api/subscription.ts";

/** Where OCM's controller wrote the status there are no conditions, and the phase is all there is to go by. */
export function stateOf(subscription: Subscription): { ready: string; healthy: string; message: string } {
  const { metadata, status } = subscription;
  const [ready, healthy, drifted] = ["Ready", "Healthy", "Drifted"].map((type) =>
    findCondition(status?.conditions, type),
  );
  if (isPaused(subscription)) return { ready: "Paused", healthy: "-", message: "" };
  if (!ready && status?.phase) {
    return {
      ready: ["Subscribed", "Propagated"].includes(status.phase) && !status.reason ? "True" : "False",
      healthy: "-",
      message: status.reason ?? "",
    };
  }
  if (!ready || ready.observedGeneration !== metadata.generation) {
    return {
      ready: "Unknown",
      healthy: "-",
      message: "not synced yet; if this lasts, check that fleetsync is running",
    };
  }
  const worst = [ready, healthy].find((condition) => condition?.status !== "True") ?? drifted;
  return {
    ready: ready.reason === "Blocked" ? "Blocked" : ready.status,
    healthy: healthy?.status ?? "-",
    message: worst?.message ?? status?.reason ?? promotionWait(subscription) ?? "",
  };
}

function promotionWait({ status }: Subscription): string | undefined {
  return status?.promotion?.phase === "Current" ? undefined : status?.promotion?.message;
}
