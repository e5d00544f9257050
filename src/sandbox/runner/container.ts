import { appendFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { configMaps, secrets } from "../../api/builtin.ts";
import { valueAt } from "../../api/field-path.ts";
import { messageOf } from "../../api/problem.ts";
import { type Cancel, sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { remoteAccess } from "../../kube/remote-cluster.ts";
import { outcomeOf } from "../outcome.ts";
import { Daemon, executable } from "../process.ts";
import { type ContainerCommand, containerCommandOf } from "./command.ts";
import { type Container, type Pod, sandboxImage } from "./workloads.ts";

export interface PodContext {
  readonly cluster: Cluster;
  readonly pod: Pod;
  /** The pod's own, for its logs and credentials. */
  readonly folder: string;
  readonly kubeconfig: string;
  /** Ends the pod's containers. */
  readonly signal: AbortSignal;
}

const gracePeriod = 2000;
const killed = 137;
const cannotStart = 128;

/** Resolves with the exit status. A container of any other image than ours is simulated. */
export async function runContainer(container: Container, context: PodContext): Promise<number> {
  const logFile = join(context.folder, `${container.name}.log`);
  const note = (line: string): void => appendFileSync(logFile, `${line}\n`);
  if (container.image !== sandboxImage) {
    note("Simulated by the fleetsync sandbox: this container does not run.");
    return simulate(container, context);
  }
  let unmount: Cancel | undefined;
  try {
    const { pod, folder } = context;
    const { args, env, bootstrap, withheld } = containerCommandOf(
      container,
      pod.spec,
      await lookUp(container, context),
    );
    if (withheld.length > 0) note(`The sandbox does not pass on: ${withheld.join(", ")}`);
    if (bootstrap) {
      const file = join(folder, `${container.name}.bootstrap`);
      unmount = await mount(bootstrap, file, context, note);
      args.push(`--bootstrap-kubeconfig=${file}`);
    }
    return await execute(args, env, logFile, context);
  } catch (error) {
    note(messageOf(error));
    return cannotStart;
  } finally {
    unmount?.();
  }
}

async function simulate({ image }: Container, { cluster, pod, signal }: PodContext): Promise<number> {
  const outcome = outcomeOf(pod, image);
  if (outcome !== "neverReady") return outcome === "failing" ? 1 : 0;
  await sleep(cluster.clock, Number.POSITIVE_INFINITY, signal);
  return killed;
}

async function execute(
  args: string[],
  env: Record<string, string>,
  logFile: string,
  { cluster, pod, folder, kubeconfig, signal }: PodContext,
): Promise<number> {
  if (signal.aborted) return killed;
  const own = { PATH: process.env.PATH, HOME: folder, HOSTNAME: pod.metadata.name, KUBECONFIG: kubeconfig };
  const daemon = new Daemon(process.execPath, [executable, ...args], logFile, { ...env, ...own });
  let cancelKill: Cancel | undefined;
  const terminate = (): void => {
    void daemon.stop("TERM");
    cancelKill = cluster.clock.after(gracePeriod, () => void daemon.stop());
  };
  signal.addEventListener("abort", terminate);
  const status = await daemon.exited;
  signal.removeEventListener("abort", terminate);
  cancelKill?.();
  return status;
}

async function lookUp({ env = [] }: Container, { cluster, pod }: PodContext): Promise<Record<string, string>> {
  const variables = new Map<string, string>();
  for (const { name, value, valueFrom } of env) {
    const { fieldRef, configMapKeyRef: entry } = valueFrom ?? {};
    const source = entry && (await cluster.client.get(configMaps, { ...pod.metadata, name: entry.name }));
    const [, path = "", key] = /^([^[]*)(?:\['(.*)'\])?$/.exec(fieldRef?.fieldPath ?? "") ?? [];
    const found = entry ? source?.data?.[entry.key] : valueAt(pod, [...path.split("."), ...(key ? [key] : [])]);
    variables.set(name, value ?? (typeof found === "string" ? found : ""));
  }
  return Object.fromEntries(variables);
}

/** Keeps a file in step with a Secret's kubeconfig, for as long as that runs no command and reads no file. */
async function mount(
  { secret: name, key }: NonNullable<ContainerCommand["bootstrap"]>,
  file: string,
  { cluster, pod }: PodContext,
  note: (line: string) => void,
): Promise<Cancel> {
  const { namespace } = pod.metadata;
  const { informer, release } = cluster.watches.open(secrets, { namespace, fieldSelector: `metadata.name=${name}` });
  const update = (): void => {
    const secret = informer.get({ namespace, name });
    try {
      if (secret) {
        remoteAccess(secret, key);
        writeFileSync(`${file}.new`, Buffer.from(secret.data?.[key] ?? "", "base64"), { mode: 0o600 });
        renameSync(`${file}.new`, file);
        return;
      }
    } catch (error) {
      note(`The sandbox does not mount ${messageOf(error)}`);
    }
    rmSync(file, { force: true });
  };
  await informer.ready().catch((error: unknown) => {
    release();
    throw error;
  });
  const stopListening = informer.listen(update);
  update();
  return () => {
    stopListening();
    release();
  };
}
