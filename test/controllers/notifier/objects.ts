import { channel, subscription } from "../../support/manifests.ts";

export const sha = (letter) => letter.repeat(40);
export const start = Date.parse("2026-01-01T00:00:00Z");

export const condition = (type, status, reason, message = reason, seconds = 0) => ({
  type,
  status,
  reason,
  message,
  observedGeneration: 1,
  lastTransitionTime: new Date(start + seconds * 1000).toISOString(),
});

/** A Subscription at the revision `letter`, which is Ready if its reason is Applied. */
export function app(reason, letter = "a", { health = "Healthy", metadata, ...status } = {}) {
  const declared = subscription("web", "source", { namespace: "shop" });
  const isReady = reason === "Applied";
  const isHealthy = { Healthy: "True", Failed: "False", Progressing: "False" }[health] ?? "Unknown";
  return {
    ...declared,
    metadata: { ...declared.metadata, generation: 1, ...metadata },
    status: {
      observedGeneration: 1,
      attemptedRevision: sha(letter),
      revision: isReady ? sha(letter) : undefined,
      conditions: [condition("Ready", isReady ? "True" : "False", reason), condition("Healthy", isHealthy, health)],
      ...status,
    },
  };
}

export const notifier = (spec = {}, namespace = "shop") => ({
  metadata: { namespace, name: "alerts", uid: "uid", generation: 1 },
  spec: { type: "Webhook", secretRef: { name: "alerts" }, ...spec },
});

export const source = (url = "https://git.example/acme/shop.git") => channel("source", url, { namespace: "shop" });

export const notification = (fields = {}) => ({
  id: "id",
  at: start,
  subject: { kind: "Subscription", namespace: "shop", name: "web" },
  event: "Failed",
  reason: "RenderFailed",
  message: "it broke",
  ...fields,
});

export const commitStatus = (repository, state = "success", fields = {}) =>
  notification({ event: undefined, commit: { repository, sha: sha("a"), state }, ...fields });
