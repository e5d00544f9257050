import { z } from "zod";
import { conditionPath } from "../conditions.ts";
import { ageColumn, defaulted, defineKind, type ObjectOf } from "../kind.ts";
import { conditions, labelSelector, time } from "../schema.ts";

/** Cluster API brings these CRDs, so `fleetsync install` provides neither. Both versions have the same fields. */

const group = "addons.cluster.x-k8s.io";
const versions = { version: "v1beta2", otherVersions: [{ name: "v1beta1" }] };
const immutable = { "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "field is immutable" }] };

const source = z.object({ kind: z.enum(["ConfigMap", "Secret"]), name: z.string().min(1) });
const record = source.extend({ applied: z.boolean(), hash: z.string().optional(), lastAppliedTime: time.optional() });
const entry = z.object({ clusterResourceSetName: z.string(), resources: z.array(record).optional() });

export const resourceSets = defineKind({
  group,
  ...versions,
  kind: "ClusterResourceSet",
  plural: "clusterresourcesets",
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "Strategy", type: "string", jsonPath: ".spec.strategy" },
    { name: "Applied", type: "string", jsonPath: conditionPath("ResourcesApplied", "status") },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .object({
          clusterSelector: labelSelector.meta(immutable),
          resources: z.array(source).optional(),
          strategy: defaulted(z.enum(["ApplyOnce", "Reconcile"]).meta(immutable), "ApplyOnce"),
        })
        .optional(),
      status: z.object({ conditions, observedGeneration: z.int() }).partial().optional(),
    })
    .describe("Manifests to apply to the selected Clusters of its namespace."),
});

export const resourceSetBindings = defineKind({
  group,
  ...versions,
  kind: "ClusterResourceSetBinding",
  plural: "clusterresourcesetbindings",
  namespaced: true,
  schema: z
    .object({
      spec: z
        .object({ clusterName: z.string(), bindings: z.array(entry) })
        .partial()
        .optional(),
    })
    .describe("What ClusterResourceSets have applied to the Cluster of this name."),
});

export type ResourceSet = ObjectOf<typeof resourceSets>;
export type Binding = ObjectOf<typeof resourceSetBindings>;
export type BindingEntry = z.infer<typeof entry>;
export type SourceRef = z.infer<typeof source>;
export type SourceRecord = z.infer<typeof record>;
