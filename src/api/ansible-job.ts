import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "./kind.ts";
import { anyObject } from "./schema.ts";

/** The Ansible resource operator owns this kind. Only the sandbox installs a CRD from this definition. */
export const ansibleJobs = defineKind({
  group: "tower.ansible.com",
  version: "v1alpha1",
  kind: "AnsibleJob",
  plural: "ansiblejobs",
  namespaced: true,
  statusSubresource: true,
  columns: [
    { name: "Template", type: "string", jsonPath: ".spec.job_template_name" },
    { name: "Result", type: "string", jsonPath: ".status.ansibleJobResult.status" },
    ageColumn,
  ],
  schema: z
    .object({
      spec: z
        .looseObject({
          job_template_name: z.string(),
          workflow_template_name: z.string(),
          tower_auth_secret: z.string(),
          inventory: z.string(),
          extra_vars: anyObject,
          job_tags: z.string(),
          skip_tags: z.string(),
        })
        .partial(),
      status: z
        .looseObject({
          isFinished: z.boolean(),
          ansibleJobResult: z
            .looseObject({ status: z.string(), url: z.string(), started: z.string(), finished: z.string() })
            .partial(),
          conditions: z.array(
            z.looseObject({ type: z.string(), status: z.string(), reason: z.string(), message: z.string() }).partial(),
          ),
        })
        .partial(),
    })
    .partial()
    .describe("One run of an Ansible job template or workflow."),
});

export type AnsibleJob = ObjectOf<typeof ansibleJobs>;

export type AnsibleOutcome =
  { readonly state: "running" | "succeeded" } | { readonly state: "failed"; readonly message: string };

export function ansibleOutcome({ metadata, status }: AnsibleJob): AnsibleOutcome {
  const result = status?.ansibleJobResult?.status ?? "";
  const name = `AnsibleJob ${metadata.namespace}/${metadata.name}`;
  if (result === "successful") return { state: "succeeded" };
  if (result === "canceled") return { state: "failed", message: `${name} was canceled` };
  if (result === "error" || result === "failed") return { state: "failed", message: `${name} exited with an error` };
  const failure = status?.conditions?.find(({ reason, status }) => reason === "Failed" && status !== "False");
  if (failure) return { state: "failed", message: failure.message || `${name} failed` };
  // The operator gives up on a runner that keeps failing, and then reports no result.
  if (!status?.isFinished) return { state: "running" };
  const logs = `kubectl logs -n ${metadata.namespace} job/${metadata.name}`;
  return { state: "failed", message: `${name} ended without a result; see: ${logs}` };
}
