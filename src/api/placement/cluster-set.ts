import { z } from "zod";
import { ageColumn, defaulted, defineKind, listKeyedBy, type ObjectOf } from "../kind.ts";
import { conditions, labelSelector } from "../schema.ts";
import { clusterGroup, conditionColumn, namespaceName, nonEmpty } from "./fragments.ts";

const exclusive = { selectorType: "ExclusiveClusterSetLabel" } as const;

const clusterSelector = z
  .object({
    selectorType: defaulted(z.enum(["ExclusiveClusterSetLabel", "LabelSelector"]), exclusive.selectorType).describe(
      "With ExclusiveClusterSetLabel, the members are the clusters whose set label holds this set's name.",
    ),
    labelSelector: labelSelector.optional().describe("For LabelSelector. Empty matches all; absent matches none."),
  })
  .meta({ required: ["selectorType"] });

const status = z.object({ conditions: conditions.optional() }).optional();

export const managedClusterSets = defineKind({
  group: clusterGroup,
  version: "v1beta2",
  kind: "ManagedClusterSet",
  plural: "managedclustersets",
  namespaced: false,
  shortNames: ["mclset", "mclsets"],
  statusSubresource: true,
  columns: [conditionColumn("Empty", "ClusterSetEmpty"), ageColumn],
  schema: z
    .object({
      spec: defaulted(
        z.object({
          clusterSelector: defaulted(clusterSelector, exclusive),
          managedNamespaces: listKeyedBy(z.object({ name: namespaceName }), "name")
            .optional()
            .describe("Accepted and ignored."),
        }),
        { clusterSelector: exclusive },
      ),
      status,
    })
    .describe("A group of managed clusters, which a binding opens to a namespace."),
});

export const managedClusterSetBindings = defineKind({
  group: clusterGroup,
  version: "v1beta2",
  kind: "ManagedClusterSetBinding",
  plural: "managedclustersetbindings",
  namespaced: true,
  shortNames: ["mclsetbinding", "mclsetbindings"],
  statusSubresource: true,
  schema: z
    .object({
      spec: z
        .object({ clusterSet: nonEmpty.optional().describe("The set. Must equal the binding's name.") })
        .optional(),
      status,
    })
    .describe("Lets the placements of this namespace select the members of a cluster set."),
});

export type ManagedClusterSet = ObjectOf<typeof managedClusterSets>;
export type ManagedClusterSetBinding = ObjectOf<typeof managedClusterSetBindings>;
