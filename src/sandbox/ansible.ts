import { type AnsibleJob, ansibleJobs } from "../api/ansible-job.ts";
import { timestamp } from "../api/conditions.ts";
import { foreignReason } from "../api/reasons.ts";
import type { Cluster } from "../kube/cluster.ts";
import { ControlLoop } from "../kube/control-loop.ts";
import { type StatusUpdate, updateStatus } from "../kube/status.ts";
import { fateAnnotation, outcomeOf } from "./outcome.ts";
import { installStandIns } from "./stand-in-kinds.ts";

const results = { ready: "successful", failing: "error", neverReady: "running" } as const;

/**
 * Simulates the Ansible resource operator, and installs a CRD if there is none. A template's name chooses its job's outcome.
 * Returns a way to stop.
 */
export async function simulateAnsible(cluster: Cluster): Promise<() => Promise<void>> {
  await installStandIns(cluster, [ansibleJobs]);
  const loop = new ControlLoop(cluster, "simulated-ansible", async (key): Promise<undefined> => {
    const job = cache.get(key);
    if (!job || job.status?.isFinished) return;
    await updateStatus(cluster, { resource: ansibleJobs, cache }, job, nextStatus(job, timestamp(cluster.clock.now())));
  });
  const cache = loop.watchPrimary(ansibleJobs);
  await loop.start();
  return () => loop.stop();
}

/** Every job is seen running before it ends. */
function nextStatus(job: AnsibleJob, now: string): StatusUpdate {
  const { spec, status, metadata } = job;
  // A runner that cannot start, as with a missing Secret, never reports a result.
  if (`${metadata.annotations?.[fateAnnotation] ?? spec?.job_template_name}`.includes("backoff"))
    return { fields: { isFinished: true, message: "Its runner has failed too often (simulated)." } };
  const started = status?.ansibleJobResult?.started;
  const result = started ? results[outcomeOf(job, spec?.job_template_name, spec?.workflow_template_name)] : "running";
  const isFinished = result !== "running";
  const url = `https://awx.simulated.invalid/#/jobs/${spec?.workflow_template_name ? "workflow" : "playbook"}/${metadata.uid}`;
  const message = "Simulated by the fleetsync sandbox: no playbook runs.";
  const ending = isFinished && { finished: now, failed: result === "error", changed: true };
  return {
    fields: { isFinished, ansibleJobResult: { status: result, url, started: started ?? now, ...ending } },
    // The condition describes the operator's own reconcile, so it is the same when the playbook failed.
    conditions: [
      { type: "Running", status: "True", reason: foreignReason(isFinished ? "Successful" : "Running"), message },
    ],
  };
}
