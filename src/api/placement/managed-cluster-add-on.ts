import { z } from "zod";
import { defaulted, defineKind, listKeyedBy, type ObjectOf } from "../kind.ts";
import { conditions } from "../schema.ts";
import { addOnConfiguration, addOnGroup, addOnMeta, config, configKind, hashedConfig } from "./add-on-fragments.ts";
import { conditionColumn, int64, namespaceName } from "./fragments.ts";

export const defaultAddOnNamespace = "open-cluster-management-agent-addon";

/** Where v1beta1 keeps what v1alpha1 calls `spec.installNamespace`. */
export const installNamespaceAnnotation = `${addOnGroup}/v1alpha1-install-namespace`;

const signerName = z
  .string()
  .min(5)
  .max(571)
  .regex(/^([a-z0-9][a-z0-9-]*[a-z0-9]\.)+[a-z]+\/[a-z0-9.-]+$/);
const driver = z.enum(["csr", "token"]);
const names = z.array(z.string()).optional();
const subject = z.object({ user: z.string().optional(), groups: names });

const registration = z
  .object({
    signerName: signerName.describe("v1alpha1."),
    subject: subject.extend({ organizationUnit: names }).describe("v1alpha1."),
    type: z.enum(["kubeClient", "customSigner"]).describe("v1beta1."),
    kubeClient: z.object({ driver, subject }).partial().describe("v1beta1."),
    customSigner: z
      .object({ signerName, subject: subject.extend({ organizationUnits: names }).optional() })
      .describe("v1beta1."),
  })
  .partial()
  .meta({
    "x-kubernetes-validations": [
      { rule: "has(self.signerName) || has(self.type)", message: "set signerName (v1alpha1) or type (v1beta1)" },
    ],
  });

const configReference = config.partial({ name: true }).extend({
  desiredConfig: hashedConfig,
  lastAppliedConfig: hashedConfig,
  lastObservedGeneration: int64.optional(),
});

export const managedClusterAddOns = defineKind({
  group: addOnGroup,
  version: "v1alpha1",
  otherVersions: [{ name: "v1beta1" }],
  kind: "ManagedClusterAddOn",
  plural: "managedclusteraddons",
  namespaced: true,
  shortNames: ["mca", "mcas"],
  statusSubresource: true,
  columns: ["Available", "Degraded", "Progressing"].map((type) => conditionColumn(type, type)),
  schema: z
    .object({
      spec: z.object({
        installNamespace: defaulted(namespaceName, defaultAddOnNamespace).describe(
          "Where the add-on runs on the managed cluster, unless status.namespace says otherwise.",
        ),
        configs: z.array(config).optional().describe("For the add-on's own manager."),
      }),
      status: z
        .object({
          conditions,
          namespace: z.string(),
          healthCheck: z.object({ mode: defaulted(z.enum(["Lease", "Customized"]), "Lease") }),
          registrations: z.array(registration).describe("The certificates that the agent requests for the add-on."),
          kubeClientDriver: driver.describe("v1alpha1."),
          addOnMeta,
          addOnConfiguration,
          supportedConfigs: listKeyedBy(configKind, "group", "resource"),
          configReferences: z.array(configReference),
          relatedObjects: z.array(
            z.object({ group: z.string(), resource: z.string(), namespace: z.string().optional(), name: z.string() }),
          ),
        })
        .partial()
        .optional(),
    })
    .describe("An add-on on the cluster whose namespace this is in."),
});

export type ManagedClusterAddOn = ObjectOf<typeof managedClusterAddOns>;
export type AddOnRegistration = z.infer<typeof registration>;

/** The namespace of the managed cluster that holds the add-on's lease and credentials. */
export function addOnNamespace({ spec, status }: ManagedClusterAddOn): string {
  return status?.namespace || spec.installNamespace || defaultAddOnNamespace;
}
