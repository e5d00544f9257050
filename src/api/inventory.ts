import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { commit } from "./subscription.ts";

/** Raised whenever an older release could misread what a newer one stores. */
export const inventoryFormat = 1;

const entry = z.object({
  group: z.string(),
  kind: z.string(),
  namespace: z.string(),
  name: z.string(),
  version: z.string().describe("The version last applied. It is no part of the identity."),
  wave: z.int().optional(),
  uid: z.string().optional().describe("Absent until the first write is confirmed."),
  digest: z.string().optional().describe("A hash of the declaration that was last applied."),
  fields: z.string().optional().describe("A hash of the fields we owned after that write."),
  essence: z
    .string()
    .optional()
    .describe("For what must not be made twice: a hash of the declaration less its labels."),
  failure: z.string().optional().describe("How a Job that deletes itself was last seen to fail."),
  appliedAt: z.string().optional(),
  file: z.string().optional().describe("The file that declared the object."),
  usedBy: z.array(z.string()).optional().describe("For a ConfigMap or a Secret: the workloads whose Pods may use it."),
});

const hooks = z.object({
  run: z.string().describe("The delivery that these hooks belong to."),
  clusters: z.string().describe("A hash of the clusters that they were told of."),
  suffix: z.string().describe("What their jobs' names end in."),
  finished: z.int().describe("How many have succeeded, counting prehooks and then posthooks."),
  prehooks: z.array(z.string()).describe("The last few jobs, oldest first."),
  posthooks: z.array(z.string()),
});

const rollout = z.object({
  id: z.string().describe("The works of a cluster that has started bear this."),
  run: z.string().describe("Like the id, but an approval does not change it."),
  origin: z.string().describe("A hash of the revision and the settings."),
  content: z.string().describe("A hash of what they render to."),
  values: z
    .record(z.string(), z.string())
    .optional()
    .describe("Of each ConfigMap and Secret that rendering read, a hash of its UID and content."),
  refresh: z.string().optional().describe("The last request for a sync that was served."),
  phase: z.enum(["Progressing", "Halted", "RolledBack", "Complete"]),
  cause: z.string().optional().describe("Why it halted."),
  failedStage: z.string().optional(),
  approved: z.array(z.string()).optional().describe("A hash of each set of held deletions that was released."),
  healthySince: z.record(z.string(), z.int()).describe("By stage, in milliseconds since 1970."),
});

const fleet = z.object({
  rollout: rollout.optional(),
  good: z.string().optional().describe("The source of the last revision whose rollout completed."),
  served: z.int().optional().describe("How many clusters had works when none was leaving."),
  departed: z
    .object({ clusters: z.array(z.string()), at: z.int() })
    .optional()
    .describe("Those that lost their works lately, and when the last did."),
  uncheckedFiles: z
    .string()
    .optional()
    .describe("Files that looked damaged when no earlier revision could be read. While set, deletions wait."),
  hooks: hooks.optional(),
  salt: z.string().optional().describe("A random key for the hashes from which Bundles get their names and keys."),
});

export const releaseRecord = z.object({
  content: z.string().describe("A hash of the release's objects. A new one starts a new run of its hooks."),
  event: z
    .enum(["install", "upgrade", "inherited"])
    .describe("What the run is. An inherited one was begun by works, or by an earlier release of fleetsync."),
  stage: z
    .enum(["started", "applied", "passed", "done"])
    .describe("Applied: the release's objects are. Passed: every hook has succeeded. Done: hooks are cleaned up."),
  passed: z.array(z.string()).describe("The hooks that were seen to succeed, or that are not to run."),
  tasks: z.array(z.string()).optional().describe("The Jobs and Pods that the next run replaces."),
  owesInstall: z.boolean().optional().describe("The install's last hooks have yet to succeed."),
  isUpgrade: z.boolean().optional().describe("An inherited run has the chart's rendering for an upgrade."),
  isSettled: z.boolean().optional().describe("A Delivery has run the hooks, so works run none."),
});

const change = z.object({
  commit,
  content: z.string().describe("A hash of the objects."),
  comparedAt: z.string().describe("The last revision whose objects were hashed."),
});

const checkpoint = z.object({
  change: change.optional().describe("The commit that last changed the objects."),
  releases: z.record(z.string(), releaseRecord).optional().describe("How far each chart is with its hooks."),
  trust: z
    .object({
      trusted: z.boolean(),
      clusterKinds: z.array(z.string()),
      defaultAccount: z.string().optional(),
      guardedKinds: z.array(z.string()).optional(),
    })
    .optional()
    .describe("How the controller's flags bear on this owner, so that a preview decides the same."),
  releaseMirror: z.string().optional().describe("The controller's flag, so that a preview renders the same."),
  fleet: fleet.optional().describe("Present while an owner delivers to managed clusters."),
  revision: z.string().optional().describe("The last revision whose objects were all applied."),
  source: z.string().optional().describe("What the owner needs to render its last good revision again."),
  destroying: z
    .array(z.string())
    .optional()
    .describe("The ClusterCurators whose desiredCuration: destroy was let through."),
  size: z.int().optional().describe("How many objects there were when pruning last finished."),
  refresh: z.string().optional().describe("The last request for a sync that was served."),
});

const owner = z.object({ kind: z.string(), namespace: z.string(), name: z.string() });

export const inventories = defineKind({
  group: "fleetsync.io",
  version: "v1",
  kind: "Inventory",
  plural: "inventories",
  namespaced: false,
  columns: [
    { name: "Owner namespace", type: "string", jsonPath: ".spec.owner.namespace" },
    { name: "Owner", type: "string", jsonPath: ".spec.owner.name" },
    { name: "Chunk", type: "integer", jsonPath: ".spec.chunk" },
    { name: "Revision", type: "string", jsonPath: ".spec.checkpoint.revision" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z.object({
        format: z.int(),
        owner,
        chunk: z.int(),
        chunks: z.int().optional().describe("How many chunks there are. Chunk 0 only."),
        checkpoint: checkpoint.optional().describe("Chunk 0 only."),
        entries: z.array(entry),
      }),
    })
    .describe("One chunk of the record of what an owner has applied. Only fleetsync should write it."),
});

export type InventoryChunk = ObjectOf<typeof inventories>;
/** `holders` is for works alone: how many of them shared the object when it was last seen. */
export type InventoryEntry = Readonly<z.infer<typeof entry> & { holders?: number }>;
export type InventoryOwner = Readonly<z.infer<typeof owner>>;
export type FleetRecord = Readonly<z.infer<typeof fleet>>;
export type RolloutRecord = Readonly<z.infer<typeof rollout>>;
export type ReleaseRecord = Readonly<z.infer<typeof releaseRecord>>;
export type HookRecord = Readonly<z.infer<typeof hooks>>;
export type ChangeRecord = Readonly<z.infer<typeof change>>;
export type Checkpoint = Readonly<z.infer<typeof checkpoint>>;
