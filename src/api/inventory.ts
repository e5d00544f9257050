import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";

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
});

const checkpoint = z.object({
  revision: z.string().optional().describe("The last revision whose objects were all applied."),
  source: z.string().optional().describe("What the owner needs to render its last good revision again."),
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
export type Checkpoint = Readonly<z.infer<typeof checkpoint>>;
