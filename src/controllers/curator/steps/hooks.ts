import { type AnsibleJob, ansibleJobs, ansibleOutcome } from "../../../api/ansible-job.ts";
import { type ConditionUpdate, findCondition } from "../../../api/conditions.ts";
import { type CuratorHook, curationSpecOf, defaultTowerSecret } from "../../../api/curator/cluster-curator.ts";
import { curatorReasons, running, succeeded } from "../../../api/curator/conditions.ts";
import { currentHookCondition } from "../../../api/curator/keys.ts";
import { runOf } from "../../../api/curator/run.ts";
import { digestOf } from "../../../api/json.ts";
import { controllerReference, typeMeta } from "../../../api/object.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { curatorManager } from "../patches.ts";
import { gatherVariables } from "./hook-variables.ts";
import { type Action, type StepCheck, type StepContext, stepFailure } from "./step.ts";

type HookList = "prehook" | "posthook";

export function runHooks(phase: HookList): Action {
  return async (step) => {
    const hooks = curationSpecOf(step.curator, step.curation)[phase] ?? [];
    for (const [index, hook] of hooks.entries()) {
      // The same in every Job of a run, and when other hooks are added to the list, so that no hook is launched twice.
      const repeats = hooks.slice(0, index).filter(({ name }) => name === hook.name).length;
      const nameFrom = (...parts: unknown[]): string => `${phase}job-${digestOf(parts).slice(0, 8)}`;
      let name = nameFrom(step.runId, phase, hook.name, repeats);
      while (runOf(step.curator)?.failedHooks?.includes(name)) name = nameFrom(name);
      await runHook(step, phase, hook, name);
    }
  };
}

async function runHook(step: StepContext, phase: HookList, hook: CuratorHook, name: string): Promise<void> {
  const where = { namespace: step.target.namespace, name };
  const recorded = findCondition(step.curator.status?.conditions, name);
  if (recorded?.status === "True") return step.log(`"${hook.name}" has already succeeded, as AnsibleJob ${name}`);

  const link = (status: ConditionUpdate["status"], url = ""): ConditionUpdate => ({
    type: name,
    status,
    reason: curatorReasons.ansibleUrl,
    message: url,
  });
  if (!recorded) {
    await launch(step, phase, hook, name);
    await step.report(running(currentHookCondition, name), link("False"));
  }
  const launchedAt = findCondition(step.curator.status?.conditions, name)?.lastTransitionTime;
  const launched = await step.watch(ansibleJobs, where);
  const check = (): StepCheck => {
    const job = launched.get(where);
    if (!job) return { state: "failed", why: `AnsibleJob ${where.namespace}/${name} was deleted before it had ended` };
    const outcome = ansibleOutcome(job);
    const url = job.status?.ansibleJobResult?.url;
    if (outcome.state === "succeeded")
      return { state: "done", conditions: [succeeded(currentHookCondition, name), link("True", url)] };
    const conditions = [link("False", url)];
    if (outcome.state === "failed")
      return { state: "failed", why: `the ${phase} "${hook.name}" failed: ${outcome.message}`, conditions };
    const why = `AnsibleJob ${name} ("${hook.name}") ${job.status ? "is running" : "has not been taken up"}`;
    return { state: "waiting", why, timeout: step.timeouts.hook, conditions };
  };
  await step.until(`Timed out waiting for a ${phase}`, check, launchedAt ? Date.parse(launchedAt) : undefined);
}

async function launch(step: StepContext, phase: HookList, hook: CuratorHook, name: string): Promise<void> {
  const { client, curator, target } = step;
  const template =
    hook.type === "Workflow"
      ? { workflow_template_name: hook.name }
      : { job_template_name: hook.name, job_tags: hook.job_tags, skip_tags: hook.skip_tags };
  const job: AnsibleJob = {
    ...typeMeta(ansibleJobs),
    metadata: {
      name,
      namespace: target.namespace,
      annotations: { jobtype: phase },
      // On OpenShift, blocking the owner's deletion would need one more right.
      ownerReferences: [Object.assign(controllerReference(curator), { blockOwnerDeletion: false })],
    },
    spec: {
      ...template,
      tower_auth_secret: curationSpecOf(curator, step.curation).towerAuthSecret || defaultTowerSecret,
      inventory: curator.spec?.inventory || undefined,
      extra_vars: { ...hook.extra_vars, ...(await gatherVariables(step)) },
    },
  };
  try {
    await client.create(ansibleJobs, job, curatorManager);
    step.log(`Launched "${hook.name}" as AnsibleJob ${name}`);
  } catch (error) {
    if (hasStatus(error, 404))
      throw stepFailure("the hub does not serve AnsibleJob; install the Ansible resource operator");
    if (!hasStatus(error, 409)) throw error;
  }
}
