import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { timestamp } from "../../api/conditions.ts";
import { typeMeta } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { requestToken } from "../../kube/account-token.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { writeStatus } from "../../kube/status.ts";
import type { SharedWatch } from "../../kube/watches.ts";
import { type PodContext, runContainer } from "./container.ts";
import { type Container, type JobOrDeployment, type Pod, pods } from "./workloads.ts";

export interface RunningPod {
  /** Undefined while it runs. */
  readonly succeeded: boolean | undefined;
  /** Ends its processes and deletes it. Its logs stay. */
  remove(): Promise<void>;
}

type States = Map<string, { running: object } | { terminated: { exitCode: number; reason: string } }>;

const runnerLabel = "sandbox.fleetsync.io/runner";
const tokenLifetime = 365 * 86_400_000;

/** Simulates a kubelet. Each pod is a real object, so admission applies to it and deleting it ends its processes. */
export class PodRunner {
  readonly #cluster: Cluster;
  readonly #folder: string;
  readonly #watch: SharedWatch<Pod>;

  /** A container's log is `folder/NAMESPACE/POD/CONTAINER.log`. */
  constructor(cluster: Cluster, folder: string) {
    this.#cluster = cluster;
    this.#folder = folder;
    this.#watch = cluster.watches.open(pods, { labelSelector: runnerLabel, metadataOnly: true });
  }

  async start(owner: JobOrDeployment, onEnd: () => void): Promise<RunningPod> {
    const cluster = this.#cluster;
    const wanted = podOf(owner);
    const { namespace = "", name } = wanted.metadata;
    const account = { namespace, name: wanted.spec.serviceAccountName ?? "default" };
    const { token } = await requestToken(cluster.client, account, tokenLifetime);
    await this.#watch.informer.ready();

    const end = new AbortController();
    const stopListening = this.#watch.informer.listen((before, after) => {
      if (before?.metadata.name === name && (!after || after.metadata.deletionTimestamp)) end.abort();
    });
    const pod = await cluster.client.create(pods, wanted).catch((error: unknown) => {
      stopListening();
      throw error;
    });
    const folder = join(this.#folder, namespace, name);
    const kubeconfig = join(folder, "kubeconfig");
    mkdirSync(folder, { recursive: true });
    writeFileSync(kubeconfig, accountKubeconfig(cluster, namespace, token), { mode: 0o600 });

    let succeeded: boolean | undefined;
    const ended = runPod({ cluster, pod, folder, kubeconfig, signal: end.signal }).then((result) => {
      succeeded = result;
      stopListening();
      rmSync(kubeconfig, { force: true });
      onEnd();
    });
    return {
      get succeeded() {
        return succeeded;
      },
      async remove() {
        end.abort();
        await ended;
        await cluster.client.delete(pods, pod.metadata).catch(() => {});
      },
    };
  }

  stop(): void {
    this.#watch.release();
  }
}

function podOf({ apiVersion, kind, metadata, spec: { template } }: JobOrDeployment): Pod {
  return {
    ...typeMeta(pods),
    metadata: {
      namespace: metadata.namespace,
      name: `${metadata.name.slice(0, 57).replace(/\W+$/, "")}-${randomBytes(3).toString("hex").slice(1)}`,
      labels: { ...template.metadata?.labels, [runnerLabel]: "true" },
      annotations: template.metadata?.annotations,
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "", controller: true }],
    },
    spec: template.spec,
  };
}

function accountKubeconfig({ access }: Cluster, namespace: string, token: string): string {
  const { server, caData, caFile } = access.cluster;
  return JSON.stringify({
    "current-context": "pod",
    contexts: [{ name: "pod", context: { cluster: "pod", user: "pod", namespace } }],
    clusters: [
      { name: "pod", cluster: { server, "certificate-authority-data": caData, "certificate-authority": caFile } },
    ],
    users: [{ name: "pod", user: { token } }],
  });
}

/** Init containers one after another, then the others together. True if all succeeded. */
async function runPod(context: PodContext): Promise<boolean> {
  const { cluster, pod, signal } = context;
  const { initContainers = [], containers } = pod.spec;
  const states: States = new Map();
  const run = async (container: Container): Promise<boolean> => {
    const exitCode = await runContainer(container, context);
    states.set(container.name, { terminated: { exitCode, reason: exitCode === 0 ? "Completed" : "Error" } });
    return exitCode === 0;
  };
  let succeeded = true;
  for (const group of [...initContainers.map((container) => [container]), containers]) {
    for (const { name } of group) states.set(name, { running: { startedAt: timestamp(cluster.clock.now()) } });
    await report(context, group === containers ? "Running" : "Pending", states);
    const results = await Promise.all(group.map((container) => run(container).catch(() => false)));
    succeeded = results.every(Boolean) && !signal.aborted;
    if (!succeeded) break;
  }
  await report(context, succeeded ? "Succeeded" : "Failed", states);
  return succeeded;
}

async function report({ cluster, pod, signal }: PodContext, phase: string, states: States): Promise<void> {
  if (signal.aborted) return;
  const statusOf = ({ name, image }: Container): object => {
    const state = states.get(name) ?? { waiting: { reason: "PodInitializing" } };
    return { name, image, imageID: "", ready: "running" in state, restartCount: 0, state };
  };
  const status = {
    phase,
    message: "Run by the fleetsync sandbox as local processes.",
    initContainerStatuses: pod.spec.initContainers?.map(statusOf),
    containerStatuses: pod.spec.containers.map(statusOf),
  };
  await writeStatus(cluster.client, { resource: pods, anyVersion: true }, pod, status).catch((error: unknown) =>
    cluster.log.debug({ error: messageOf(error) }, "a pod's status was not written"),
  );
}
