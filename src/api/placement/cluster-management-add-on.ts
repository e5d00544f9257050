import { z } from "zod";
import { defaulted, defineKind, intOrString, listKeyedBy, type ObjectOf, type PrinterColumn } from "../kind.ts";
import { conditions } from "../schema.ts";
import {
  addOnConfiguration,
  addOnGroup,
  addOnMeta,
  config,
  configKind,
  configName,
  hashedConfig,
} from "./add-on-fragments.ts";
import { int32, nonEmpty } from "./fragments.ts";

const countOrPercentage = intOrString("^((100|[0-9]{1,2})%|[0-9]+)$");

const rollout = z.object({
  minSuccessTime: defaulted(z.string(), "0"),
  progressDeadline: defaulted(z.string().regex(/^(([0-9])+[h|m|s])|None$/), "None"),
  maxFailures: defaulted(countOrPercentage, 0),
});

const groupedRollout = rollout.extend({
  mandatoryDecisionGroups: z.array(z.object({ groupName: z.string(), groupIndex: int32 }).partial()).optional(),
});

const rolloutStrategy = z.object({
  type: defaulted(z.enum(["All", "Progressive", "ProgressivePerGroup"]), "All"),
  all: rollout.optional(),
  progressive: groupedRollout.extend({ maxConcurrency: countOrPercentage.optional() }).optional(),
  progressivePerGroup: groupedRollout.optional(),
});

const placementName = z.object({ namespace: nonEmpty, name: nonEmpty });

const installStrategy = z.object({
  type: defaulted(z.enum(["Manual", "Placements"]), "Manual").describe(
    "Placements installs the add-on on the clusters that the placements select, and removes it when they leave.",
  ),
  placements: listKeyedBy(
    placementName.extend({
      configs: z.array(config).optional(),
      rolloutStrategy: defaulted(rolloutStrategy, { type: "All" }),
    }),
    "namespace",
    "name",
  ).optional(),
});

const defaultConfigReferences = z.array(configKind.extend({ desiredConfig: hashedConfig }));

const installProgression = placementName.extend({
  conditions: conditions.optional(),
  configReferences: z
    .array(
      configKind.extend({
        desiredConfig: hashedConfig,
        lastAppliedConfig: hashedConfig,
        lastKnownGoodConfig: hashedConfig,
      }),
    )
    .optional(),
});

const displayName: PrinterColumn = { name: "DISPLAY NAME", type: "string", jsonPath: ".spec.addOnMeta.displayName" };

export const clusterManagementAddOns = defineKind({
  group: addOnGroup,
  version: "v1alpha1",
  otherVersions: [{ name: "v1beta1", columns: [displayName] }],
  kind: "ClusterManagementAddOn",
  plural: "clustermanagementaddons",
  namespaced: false,
  shortNames: ["cma", "cmas"],
  statusSubresource: true,
  columns: [displayName, { name: "CRD NAME", type: "string", jsonPath: ".spec.addOnConfiguration.crdName" }],
  schema: z
    .object({
      spec: z
        .object({
          addOnMeta,
          addOnConfiguration,
          installStrategy: defaulted(installStrategy, { type: "Manual" }),
          supportedConfigs: listKeyedBy(
            configKind.extend({ defaultConfig: configName.optional() }),
            "group",
            "resource",
          ).describe("v1alpha1."),
          defaultConfigs: listKeyedBy(config, "group", "resource").describe("v1beta1."),
        })
        .partial(),
      status: z
        .object({
          defaultconfigReferences: defaultConfigReferences.describe("v1alpha1."),
          defaultConfigReferences: defaultConfigReferences.describe("v1beta1."),
          installProgressions: z.array(installProgression),
        })
        .partial()
        .optional(),
    })
    .describe("Declares an add-on to the hub, and owns the ManagedClusterAddOns of its name."),
});

export type ClusterManagementAddOn = ObjectOf<typeof clusterManagementAddOns>;
