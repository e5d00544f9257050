import { z } from "zod";
import { conditionPath } from "../conditions.ts";
import { defineKind, type ObjectOf } from "../kind.ts";

const architecture = z.enum(["Multi", ""]);

const release = z.looseObject({
  version: z.string(),
  image: z.string(),
  channels: z.array(z.string()).optional(),
  architecture: architecture.optional(),
});

const desiredUpdate = z
  .looseObject({ version: z.string(), image: z.string(), force: z.boolean(), architecture })
  .partial()
  .meta({
    "x-kubernetes-validations": [
      {
        rule: '!has(self.architecture) || !has(self.image) || self.architecture == "" || self.image == ""',
        message: "cannot set both Architecture and Image",
      },
    ],
  });

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string(),
});

const historyEntry = z.looseObject({
  state: z.string(),
  version: z.string(),
  image: z.string(),
  verified: z.boolean(),
  startedTime: z.string(),
  completionTime: z.string().nullable(),
});

/** The part of OpenShift's kind that we read and write. Only the sandbox installs this definition. */
export const clusterVersions = defineKind({
  group: "config.openshift.io",
  version: "v1",
  kind: "ClusterVersion",
  plural: "clusterversions",
  namespaced: false,
  statusSubresource: true,
  columns: [
    { name: "Version", type: "string", jsonPath: '.status.history[?(@.state=="Completed")].version' },
    { name: "Available", type: "string", jsonPath: conditionPath("Available", "status") },
    { name: "Progressing", type: "string", jsonPath: conditionPath("Progressing", "status") },
    { name: "Status", type: "string", jsonPath: conditionPath("Progressing", "message") },
  ],
  schema: z
    .object({
      spec: z.looseObject({
        clusterID: z.string(),
        channel: z.string().optional(),
        upstream: z.string().optional(),
        desiredUpdate: desiredUpdate.optional(),
      }),
      status: z
        .looseObject({
          desired: release,
          availableUpdates: z.array(release).nullable(),
          conditionalUpdates: z.array(z.looseObject({ release })).optional(),
          history: z.array(historyEntry),
          conditions: z.array(condition),
          observedGeneration: z.int(),
          versionHash: z.string(),
        })
        .optional(),
    })
    .describe("A stand-in for OpenShift's ClusterVersion, served by a simulator."),
});

export type ClusterVersion = ObjectOf<typeof clusterVersions>;
export type ClusterVersionStatus = NonNullable<ClusterVersion["status"]>;
export type OpenShiftRelease = z.infer<typeof release>;

/** A cluster has exactly one ClusterVersion. */
export const clusterVersionName = "version";

export const openShiftClaims = { id: "id.openshift.io", version: "version.openshift.io" } as const;
