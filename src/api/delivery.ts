import { z } from "zod";
import { deletionOrder } from "./deletion-order.ts";
import { digestOf } from "./json.ts";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { kindRules, timeWindow } from "./subscription.ts";
import { openShiftFacts } from "./upgrade/openshift-facts.ts";

/** The kinds through which the hub and fleetsync's own agent deliver Subscriptions. */

/** Raised whenever a hub and an agent of different releases could misread each other. */
export const deliveryProtocol = 1;

/**
 * The claim on a ManagedCluster by which its agent says that it reads Deliveries. An agent that does not read them
 * drops the claim with its first report, whereas it would leave a ClusterInfo behind.
 */
export const deliveryClaim = "delivery.fleetsync.io";

const own = { group: "fleetsync.io", version: "v1" };
const kindNames = z.array(z.string()).optional();

export const clusterInfos = defineKind({
  ...own,
  kind: "ClusterInfo",
  plural: "clusterinfos",
  namespaced: true,
  columns: [
    { name: "Protocol", type: "integer", jsonPath: ".spec.protocol" },
    { name: "Kubernetes", type: "string", jsonPath: ".spec.kubeVersion" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z.object({
        protocol: z.int().describe("The newest format of Delivery that the agent reads."),
        publicKey: z.string().max(500).describe("A P-256 key, as a JSON Web Key. The hub encrypts for it."),
        kubeVersion: z.string().max(100),
        kinds: z
          .record(z.string(), z.object({ namespaced: kindNames, cluster: kindNames }))
          .describe("The kinds that the cluster serves, by apiVersion and scope."),
        unreadable: z.array(z.string()).optional().describe("The apiVersions that are registered and do not answer."),
        verifies: z.boolean().optional().describe("The agent answers Verifications."),
        readsSessionKeys: z
          .boolean()
          .optional()
          .describe("The agent reads keys that are encrypted with a session key."),
        openshift: openShiftFacts.optional(),
      }),
    })
    .describe("What a managed cluster's agent tells the hub. It has the cluster's name, in the cluster's namespace."),
});

export const bundles = defineKind({
  ...own,
  kind: "Bundle",
  plural: "bundles",
  namespaced: false,
  columns: [{ name: "Subscription", type: "string", jsonPath: ".spec.subscription" }, ageColumn],
  schema: z
    .object({
      spec: z.object({
        subscription: z.string().describe("As namespace/name."),
        parts: z.int().min(1).describe("How many Bundles the chunk takes. The others' names end in -1, -2 and so on."),
        data: z.string().describe("This part of the encrypted chunk."),
      }),
    })
    .describe("One chunk of a Subscription's rendered objects, compressed and encrypted. It never changes."),
});

const sealedChunks = z.object({
  bundles: z.array(z.string()),
  keys: z.string().describe("The Bundles' keys, encrypted for this cluster's agent."),
});

const packedObjects = z.string().describe("A list of objects' identities, as gzipped JSON in base64.");

export const deliverySettings = z.object({
  drift: z.enum(["repair", "report"]),
  refresh: z.string().optional().describe("The last request for a sync."),
  trusted: z.boolean(),
  clusterKinds: z.array(z.string()).describe("The cluster-scoped kinds that a tenant may apply."),
  account: z.string().optional(),
  namespaceScoped: z.boolean().describe("Every object goes into the Subscription's namespace."),
  guardedKinds: kindNames.describe("The kinds that are guarded beside the built-in ones."),
  allow: kindRules.optional(),
  deny: kindRules.optional(),
});

const clusterValues = z.object({
  name: z.string(),
  labels: z.record(z.string(), z.string()),
  claims: z.record(z.string(), z.string()),
});

const spec = z.object({
  format: z.int(),
  subscription: z.string().describe("As namespace/name."),
  sequence: z.int().describe("Grows with every write. The agent ignores a spec that is older than one it has seen."),
  state: z
    .enum(["Adopting", "Active", "Withdrawn", "Released"])
    .describe(
      "Adopting: record the objects that works still apply. Active: apply. Withdrawn: delete. Released: leave the objects to works.",
    ),
  revision: z.string(),
  digest: z.string().describe("A keyed hash of the objects, the values and the settings."),
  since: z.int().describe("The sequence at which the digest or the state last changed."),
  recipient: z.string().describe("A hash of the public key that the keys are encrypted for, and of how."),
  objects: sealedChunks.describe("What other clusters may get too."),
  generated: sealedChunks
    .extend({ digest: z.string().describe("A keyed hash of the objects without those values.") })
    .optional()
    .describe("The objects that hold generated values, rendered for this cluster alone."),
  values: clusterValues.optional().describe("What the objects' references to the cluster stand for."),
  settings: deliverySettings,
  labels: z
    .record(z.string(), z.string())
    .optional()
    .describe("The labels that the objects have from the Subscription."),
  gate: z.object({ paused: z.boolean().optional(), timewindow: timeWindow.optional() }),
  healthRules: z
    .record(z.string(), z.string())
    .optional()
    .describe("The hub's health rules, by kind. They are no part of the digest, so a change starts no rollout."),
  progress: z.object({
    rollout: z.string(),
    startedAt: z.int().describe("When the rollout reached this cluster, in milliseconds since 1970."),
    wasFailing: z.boolean(),
  }),
  prune: packedObjects.optional().describe("The undeclared objects that the agent may delete."),
  order: deletionOrder.optional(),
  keep: packedObjects.optional().describe("The objects that a withdrawal leaves to other Subscriptions."),
  takeOver: packedObjects.optional().describe("The objects that the agent may take, each from the owner named."),
  adopt: packedObjects.optional().describe("The objects of the works that this Delivery replaces."),
});

const cause = z.object({ reason: z.string().max(100), message: z.string().max(2000) });

const status = z.object({
  sequence: z.int().describe("The newest that the agent has seen."),
  digest: z.string().max(100).optional().describe("What the rest of this status is about."),
  isDone: z.boolean().optional().describe("The adoption, withdrawal or release has finished."),
  objects: z.int().optional(),
  charts: z
    .array(z.object({ release: z.string().max(200), isUpgrade: z.boolean() }))
    .max(500)
    .optional()
    .describe("The charts that are installed, and how they are rendered. Works go on from there."),
  failure: cause.optional().describe("Why some objects are not applied."),
  health: cause.optional(),
  drift: z.string().max(2000).optional().describe("What differs and was deliberately not repaired."),
  notices: z.array(z.string().max(400)).max(10).optional(),
  undeclared: z
    .object({
      objects: packedObjects,
      cascades: packedObjects.optional().describe("What would go with the Namespaces and CRDs among them."),
      sizeBefore: z.int(),
    })
    .optional()
    .describe("The objects that the agent would delete, if the hub allowed it."),
  conflicts: packedObjects.optional().describe("The declared objects that other Subscriptions have, and their owners."),
});

export const deliveries = defineKind({
  ...own,
  kind: "Delivery",
  plural: "deliveries",
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "Subscription", type: "string", jsonPath: ".spec.subscription" },
    { name: "State", type: "string", jsonPath: ".spec.state" },
    { name: "Health", type: "string", jsonPath: ".status.health.reason" },
    { name: "Failure", type: "string", jsonPath: ".status.failure.reason" },
    { name: "Revision", type: "string", jsonPath: ".spec.revision", priority: 1 },
    ageColumn,
  ],
  schema: z
    .object({ spec, status: status.optional() })
    .describe("What one Subscription wants on one managed cluster. The hub writes the spec, and the agent the status."),
});

export type ClusterInfo = ObjectOf<typeof clusterInfos>;
export type Bundle = ObjectOf<typeof bundles>;
export type Delivery = ObjectOf<typeof deliveries>;
export type DeliverySpec = z.infer<typeof spec>;
export type DeliveryStatus = z.infer<typeof status>;
export type DeliverySettings = z.infer<typeof deliverySettings>;
export type SealedChunks = z.infer<typeof sealedChunks>;
export type ClusterValues = z.infer<typeof clusterValues>;

/** Readable, but made unique by a hash, since `a-b/c` and `a/b-c` read alike. */
export function deliveryNameOf(subscription: string): string {
  return `${subscription.replace(/[/.]/g, "-").slice(0, 100)}-${digestOf(subscription).slice(0, 8)}`;
}

/** The agent has seen a newer spec than this one, as after the hub was restored from a backup. It ignores this one. */
export function isStale({ spec, status }: Delivery): boolean {
  return (status?.sequence ?? 0) > spec.sequence;
}

/** By the clock, so that it also grows across a restore, and beyond whatever the agent has seen. */
export function nextSequence(delivery: Delivery | undefined, now: number): number {
  return Math.max(now, (delivery?.spec.sequence ?? 0) + 1, (delivery?.status?.sequence ?? 0) + 1);
}

/** The agent's status, if it is about the spec's present digest and state. */
export function currentStatus(delivery: Delivery): DeliveryStatus | undefined {
  const { spec, status } = delivery;
  return status?.digest === spec.digest && status.sequence >= spec.since && !isStale(delivery) ? status : undefined;
}

/** The hub has told the agent to delete or to release the objects. */
export function isEnding(delivery: Delivery): boolean {
  return (delivery.spec.state === "Withdrawn" || delivery.spec.state === "Released") && !isStale(delivery);
}

/** The agent has done that, so the Delivery itself can go. */
export function hasEnded(delivery: Delivery): boolean {
  return isEnding(delivery) && currentStatus(delivery)?.isDone === true;
}

export function withState(delivery: Delivery, state: DeliverySpec["state"], now: number): DeliverySpec {
  const sequence = nextSequence(delivery, now);
  return {
    ...delivery.spec,
    state,
    sequence,
    since: sequence,
    prune: undefined,
    order: undefined,
    takeOver: undefined,
  };
}

export function bundleNamesIn({ objects, generated }: Pick<DeliverySpec, "objects" | "generated">): string[] {
  return [...objects.bundles, ...(generated?.bundles ?? [])];
}
