import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { labelSelector, objectReference, stringMap } from "./schema.ts";

const types = ["Namespace", "HelmRepo", "ObjectBucket", "GitHub", "Git", "OCI"];

export const channels = defineKind({
  group: "apps.open-cluster-management.io",
  version: "v1",
  kind: "Channel",
  plural: "channels",
  namespaced: true,
  columns: [
    { name: "Type", type: "string", jsonPath: ".spec.type" },
    { name: "Pathname", type: "string", jsonPath: ".spec.pathname" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z.object({
        type: z.enum([...types, ...types.map((type) => type.toLowerCase())]).describe("GitHub is the same as Git."),
        pathname: z.string().describe("The repository's URL, or a path under the controller's --local-root."),
        insecureSkipVerify: z.boolean().optional().describe("Accept any TLS certificate or SSH host key."),
        secretRef: objectReference.optional().describe("A Secret of this namespace that holds credentials."),
        configMapRef: objectReference.optional().describe("A ConfigMap of this namespace with connection settings."),
        gates: z
          .object({ name: z.string(), labelSelector, annotations: stringMap })
          .partial()
          .optional()
          .describe("Accepted and ignored."),
        sourceNamespaces: z
          .array(z.string())
          .meta({ "x-kubernetes-list-type": "set" })
          .optional()
          .describe("Accepted and ignored."),
      }),
      status: z.object({}).optional(),
    })
    .describe("A place that manifests come from. Subscriptions name it."),
});

export type Channel = ObjectOf<typeof channels>;
