import { z } from "zod";
import { parseStored } from "../json.ts";
import { type ClusterCurator, curations } from "./cluster-curator.ts";
import { curatorAnnotations } from "./keys.ts";
import { stepNames } from "./steps.ts";

const upgradeRequest = z.object({
  desiredUpdate: z.string(),
  intermediateUpdate: z.string(),
  channel: z.string(),
  upstream: z.string(),
  upgradeType: z.string(),
  nodePoolNames: z.array(z.string()),
});

/**
 * One request, from its arrival to its end, however many Jobs that takes. It is kept in an annotation, which
 * anyone's CRD will store. Whoever may edit the curator may edit this, so no right follows from it alone.
 */
const run = z.object({
  format: z.literal(1),
  /** The curator's, so that a record which was saved to Git with its object means nothing. */
  uid: z.string(),
  /** The names of the run's AnsibleJobs follow from it. */
  id: z.string(),
  curation: z.enum(curations),
  posthookOnly: z.boolean().optional(),
  state: z.enum(["Waiting", "Running", "Succeeded", "Failed"]),
  /** When the wait or the latest Job began. */
  since: z.iso.datetime(),
  clusterType: z.enum(["hive", "hosted", "imported"]).optional(),
  steps: z.array(z.object({ name: z.string(), action: z.enum(stepNames).optional() })),
  job: z.object({ name: z.string(), attempt: z.int(), created: z.boolean() }).optional(),
  /** How many Jobs there had been when a user last asked for a retry. */
  retriedAfter: z.int().optional(),
  /** AnsibleJobs that had failed or gone by then. Their hooks are launched again under other names. */
  failedHooks: z.array(z.string()).optional(),
  /** `operation.retryPosthook` as it was at the start. The end removes it. */
  operation: z.string().optional(),
  /** What this run upgrades to. Edits while it runs are for the next. */
  upgrade: upgradeRequest.optional(),
  /** The last upgrade that ended while `desiredCuration` went on asking for one. */
  settled: upgradeRequest.extend({ failed: z.boolean() }).optional(),
});

export type Run = z.infer<typeof run>;
export type UpgradeRequest = z.infer<typeof upgradeRequest>;
export type ClusterType = NonNullable<Run["clusterType"]>;

export function runOf({ metadata }: ClusterCurator): Run | undefined {
  const recorded = parseStored(run, metadata.annotations?.[curatorAnnotations.run]);
  return recorded?.uid === metadata.uid ? recorded : undefined;
}

export function upgradeRequestOf({ spec }: ClusterCurator): UpgradeRequest {
  const declared = spec?.upgrade ?? {};
  const { desiredUpdate = "", intermediateUpdate = "", channel = "", upstream = "", upgradeType = "" } = declared;
  return {
    desiredUpdate,
    intermediateUpdate,
    channel,
    upstream,
    upgradeType,
    nodePoolNames: declared.nodePoolNames ?? [],
  };
}

/** The value of the annotation that asks for this run to be retried. */
export function retryTokenOf({ id, job }: Run): string {
  return `${id}-${job?.attempt ?? 0}`;
}

/** The failed run that the curator asks to have retried, if it does. */
export function runToRetry(curator: ClusterCurator): Run | undefined {
  const last = runOf(curator);
  const asked = curator.metadata.annotations?.[curatorAnnotations.retry];
  return last?.state === "Failed" && asked === retryTokenOf(last) ? last : undefined;
}
