import { timestamp } from "../../../src/api/conditions.ts";
import { jobs } from "../../../src/controllers/curator/job.ts";
import { runStep } from "../../../src/controllers/curator/steps/run-step.ts";
import { requestToken } from "../../../src/kube/account-token.ts";
import { Cluster } from "../../../src/kube/cluster.ts";
import { ConnectionError } from "../../../src/kube/errors.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { createLogger } from "../../../src/kube/log.ts";
import { ShiftedClock } from "../../support/shifted-clock.ts";

/**
 * Runs curator Jobs in this process, which spares a process start for each step. Steps use their Job's own account,
 * and the server refuses any field of theirs that it does not know. A user's container fails if its image says so.
 */
export function runJobsInProcess(admin, kubeconfig) {
  const running = new Map();
  const { informer, release } = admin.watches.open(jobs, { labelSelector: "open-cluster-management=curator-job" });

  async function run({ metadata, spec }, signal, clock) {
    const { namespace } = metadata;
    const { serviceAccountName: name, initContainers = [], containers } = spec.template.spec;
    const { token } = await requestToken(admin.client, { namespace, name }, 3_600_000);
    const access = { ...loadClusterAccess({ kubeconfig }), user: { name, token } };
    const cluster = new Cluster(access, createLogger("silent"), clock);
    const { connection } = cluster.client;
    const send = connection.json.bind(connection);
    connection.json = async (request) => {
      const answer = await send({ ...request, query: { ...request.query, fieldValidation: "Strict" } });
      if (!runner.loseAnswerTo?.(request)) return answer;
      runner.loseAnswerTo = undefined;
      throw new ConnectionError("the connection was reset");
    };
    try {
      for (const { command, env, image } of [...initContainers, ...containers]) {
        if (image.includes("failing")) throw new Error("exit status 1");
        if (command[0] !== "fleetsync") continue;
        const [job, container] = env.map(({ value }) => value);
        const log = (line) => runner.output.push(line);
        await runStep(cluster, {
          action: command[2],
          target: { namespace, name: command[3] },
          job,
          container,
          log,
          signal,
        });
      }
    } finally {
      await cluster.close();
    }
  }

  function report({ metadata }, succeeded) {
    const now = timestamp(Date.now());
    const types = succeeded ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
    const conditions = types.map((type) => ({ type, status: "True", lastTransitionTime: now }));
    const status = {
      startTime: now,
      conditions,
      ...(succeeded ? { succeeded: 1, completionTime: now } : { failed: 1 }),
    };
    return admin.client.patch(jobs, metadata, { status }, { subresource: "status" }).catch(() => {});
  }

  const stopListening = informer.listen((before, job) => {
    if (!job) running.get(before.metadata.name)?.stop.abort();
    if (before || job.status?.conditions) return;
    const [stop, clock] = [new AbortController(), new ShiftedClock()];
    const ended = run(job, stop.signal, clock).then(
      () => report(job, true),
      () => report(job, false),
    );
    running.set(job.metadata.name, { stop, clock, ended });
  });

  const runner = {
    output: [],
    /** Chooses one request that the server carries out, and whose answer never comes. */
    loseAnswerTo: undefined,
    kill: (job) => running.get(job).stop.abort(),
    /** Moves one Job's clock. */
    skipAhead: (job, minutes) => running.get(job).clock.set(new Date(Date.now() + minutes * 60_000).toISOString()),
    async stop() {
      stopListening();
      release();
      for (const { stop } of running.values()) stop.abort();
      await Promise.all([...running.values()].map(({ ended }) => ended));
    },
  };
  return runner;
}
