import { z } from "zod";
import { conditionPath } from "../conditions.ts";
import { ageColumn, defaulted, defineKind, type ObjectOf } from "../kind.ts";
import { anyObject, conditions } from "../schema.ts";
import { jobCondition } from "./keys.ts";

export const curations = ["install", "scale", "upgrade", "destroy", "delete-cluster-namespace"] as const;
export type Curation = (typeof curations)[number];

export const defaultMinutes = { jobMonitor: 5, upgrade: 120, hook: 60, provision: 120 } as const;
export const defaultTowerSecret = "toweraccess";

const hook = z.object({
  name: z.string().describe("The name of an Ansible job template or workflow template."),
  type: defaulted(z.enum(["Job", "Workflow"]), "Job"),
  extra_vars: anyObject.optional(),
  job_tags: z.string().optional().describe("Comma-separated. Not for workflows."),
  skip_tags: z.string().optional().describe("Comma-separated. Not for workflows."),
});

const hooks = {
  towerAuthSecret: z
    .string()
    .describe(`The Secret with Ansible's host and token. The default is ${defaultTowerSecret}.`),
  prehook: z.array(hook).describe("Run in order before the cluster is touched."),
  posthook: z.array(hook).describe("Run in order at the end."),
  overrideJob: anyObject.describe("A Job whose containers replace this curation's steps."),
};

const curationSpec = z
  .object({
    ...hooks,
    jobMonitorTimeout: defaulted(z.int(), defaultMinutes.jobMonitor).describe(
      "Minutes for provisioning to begin, and for an import, a detachment or a scaling to end.",
    ),
  })
  .partial();

const hasTwoHops = "has(oldSelf.intermediateUpdate) && oldSelf.intermediateUpdate != ''";
const keeps = (field: string): string => `has(self.${field}) && self.${field} == oldSelf.${field}`;
const remedy = "remove spec.upgrade, then add it again";

const upgrade = z
  .object({
    ...hooks,
    desiredUpdate: z.string().describe("The OpenShift version to reach."),
    intermediateUpdate: z.string().describe("A version of the minor in between, for an upgrade in two hops."),
    channel: z.string(),
    upstream: z.string().describe("The update service. Not for hosted clusters."),
    monitorTimeout: defaulted(z.int(), defaultMinutes.upgrade).describe("Minutes for each hop."),
    upgradeType: z.enum(["ControlPlane", "NodePools", ""]).describe("For hosted clusters. Empty means both."),
    nodePoolNames: z.array(z.string()).describe("For hosted clusters. Empty means all."),
  })
  .partial()
  .meta({
    "x-kubernetes-validations": [
      {
        rule: "!has(self.intermediateUpdate) || (has(self.desiredUpdate) && self.desiredUpdate != '')",
        message: "intermediateUpdate needs desiredUpdate",
      },
      {
        rule: `!(${hasTwoHops}) || (${keeps("intermediateUpdate")} && ${keeps("desiredUpdate")})`,
        message: `the versions of an upgrade in two hops cannot be changed; ${remedy}`,
      },
      {
        rule: "!has(self.intermediateUpdate) || has(oldSelf.intermediateUpdate) || oldSelf.?desiredUpdate.orValue('') == ''",
        message: `intermediateUpdate cannot be added beside an existing desiredUpdate; ${remedy}`,
      },
    ],
  });

export const clusterCurators = defineKind({
  group: "cluster.open-cluster-management.io",
  version: "v1beta1",
  kind: "ClusterCurator",
  plural: "clustercurators",
  namespaced: true,
  columns: [
    { name: "Desired", type: "string", jsonPath: ".spec.desiredCuration" },
    { name: "Job", type: "string", jsonPath: ".spec.curatorJob" },
    { name: "Ended", type: "string", jsonPath: conditionPath(jobCondition, "status") },
    { name: "Message", type: "string", jsonPath: conditionPath(jobCondition, "message") },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .object({
          desiredCuration: z.enum(curations).describe("What to do. It is removed at the end, except for upgrade."),
          curatorJob: z.string().describe("The Job at work. Set by the controller."),
          providerCredentialPath: z.string().describe("namespace/name of the Secret that applycloudprovider-* reads."),
          inventory: z.string().describe("The Ansible inventory of every hook."),
          install: curationSpec,
          scale: curationSpec,
          destroy: curationSpec,
          upgrade,
        })
        .partial(),
      operation: z.object({
        retryPosthook: z.enum(["installPosthook", "upgradePosthook"]).optional().describe("Runs those hooks again."),
      }),
      status: z.object({ conditions }).partial(),
    })
    .partial()
    .describe("Installs, upgrades, scales or destroys the cluster of the same name, with hooks around it."),
});

export type ClusterCurator = ObjectOf<typeof clusterCurators>;
export type CuratorHook = z.infer<typeof hook>;
export type CurationSpec = z.infer<typeof curationSpec>;

/** The settings of one curation. Deleting the namespace goes by those of destroy. */
export function curationSpecOf({ spec }: ClusterCurator, curation: Curation): CurationSpec {
  return spec?.[curation === "delete-cluster-namespace" ? "destroy" : curation] ?? {};
}
