import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { namespaces } from "../src/api/builtin.ts";
import { type KubeObject, type ResourceOf, typeMeta } from "../src/api/object.ts";
import { Cluster } from "../src/kube/cluster.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { loadClusterAccess } from "../src/kube/kubeconfig.ts";
import { createLogger } from "../src/kube/log.ts";
import { startControlPlane } from "../src/sandbox/control-plane.ts";
import { type Kubectl, kubectlFor } from "../src/sandbox/kubectl.ts";
import { Daemon } from "../src/sandbox/process.ts";
import type { Tools } from "../src/sandbox/tools.ts";
import { until } from "../src/sandbox/until.ts";

/** npm runs scripts from the package's root. */
const executable = join(process.cwd(), "bin", "fleetsync.js");

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

/** A ConfigMap of about 400 bytes as YAML. */
export function smallObject(index: number, value = "first", namespace?: string): KubeObject {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `c${index}`, namespace },
    data: { value, filler: "x".repeat(300) },
  };
}

export interface Running {
  peakMebibytes(): number;
  stop(): Promise<unknown>;
}

/** One real control plane, and the instruments that the benchmarks share. */
export class Rig {
  readonly kubeconfig: string;
  readonly cluster: Cluster;
  readonly kubectl: Kubectl;
  readonly folder: string;
  readonly stop: () => Promise<void>;
  #counter = 0;

  private constructor(tools: Tools, folder: string, kubeconfig: string, stopPlane: () => Promise<void>) {
    this.folder = folder;
    this.kubeconfig = kubeconfig;
    this.cluster = new Cluster(loadClusterAccess({ kubeconfig }), createLogger("silent"));
    this.kubectl = kubectlFor(tools.kubectl, kubeconfig);
    this.stop = () => this.cluster.close().then(stopPlane);
  }

  static async start(tools: Tools, folder: string): Promise<Rig> {
    const { kubeconfig, stop } = await startControlPlane(tools, folder);
    return new Rig(tools, folder, kubeconfig, stop);
  }

  async namespace(): Promise<string> {
    const name = `bench-${this.#counter++}`;
    await this.cluster.client.create(namespaces, { ...typeMeta(namespaces), metadata: { name } });
    return name;
  }

  /** Runs the built command in a process of its own. */
  #launch(...args: string[]): { daemon: Daemon; log(): string } {
    const logFile = join(this.folder, `fleetsync-${this.#counter++}.log`);
    const daemon = new Daemon(process.execPath, [executable, ...args, "--kubeconfig", this.kubeconfig], logFile);
    return { daemon, log: () => readFileSync(logFile, "utf8") };
  }

  /** Runs a command to its end, and gives what it printed. */
  async command(...args: string[]): Promise<string> {
    const { daemon, log } = this.#launch(...args);
    if ((await daemon.exited) !== 0) throw new Error(log());
    return log();
  }

  /** Starts a long-running command. */
  async run(...args: string[]): Promise<Running> {
    const { daemon, log } = this.#launch(...args);
    const pid = await until("fleetsync to start", () => {
      if (!daemon.running) throw new Error(log());
      return /"pid":(\d+)/.exec(log())?.[1];
    });
    return {
      peakMebibytes: () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024,
      stop: () => daemon.stop("TERM"),
    };
  }

  /** The floor: server-side apply over 16 kept-alive connections, with none of our code in the way. */
  async bareApply(namespace: string, objects: readonly KubeObject[]): Promise<void> {
    const { cluster, user } = loadClusterAccess(this);
    const [ca, cert, key] = [cluster.caData, user.certData, user.keyData].map((data) => atob(data ?? ""));
    const agent = new https.Agent({ keepAlive: true, ca, cert, key });
    const options = { method: "PATCH", agent, headers: { "Content-Type": "application/apply-patch+yaml" } };
    await forEachConcurrently(objects, 16, async (object) => {
      const url = `${cluster.server}/api/v1/namespaces/${namespace}/configmaps/${object.metadata.name}?fieldManager=bare&force=true`;
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        https.request(url, options, resolve).on("error", reject).end(JSON.stringify(object));
      });
      const body = await text(response);
      if ((response.statusCode ?? 0) >= 300) throw new Error(body);
    });
    agent.destroy();
  }

  /** Times from the start of `action` until a watch shows the object as wanted. */
  async secondsUntil<T extends KubeObject>(
    resource: ResourceOf<T>,
    { namespace, name }: { namespace: string; name: string },
    isWanted: (object: T) => boolean,
    action: () => Promise<unknown>,
  ): Promise<number> {
    const { informer, release } = this.cluster.watches.open(resource, {
      namespace,
      fieldSelector: `metadata.name=${name}`,
    });
    await informer.ready();
    const seen = new Promise<void>((resolve, reject) => {
      informer.listen((_before, after) => after && isWanted(after) && resolve());
      setTimeout(() => reject(new Error(`${resource.kind} ${name} never became as wanted`)), 120_000).unref();
    });
    return seconds(() => Promise.all([action(), seen])).finally(release);
  }

  /** The API server's own count of requests for ConfigMaps, watches aside. */
  async objectRequests(): Promise<{ all: number; writes: number }> {
    const counts = { all: 0, writes: 0 };
    for await (const line of this.cluster.client.connection.lines({ method: "GET", path: "/metrics" }, 30_000)) {
      const [, verb, amount] =
        /^apiserver_request_total\{.*,resource="configmaps".*,verb="(\w+)".*\} (\S+)$/.exec(line) ?? [];
      if (!verb || verb === "WATCH") continue;
      counts.all += Number(amount);
      if (verb !== "GET" && verb !== "LIST") counts.writes += Number(amount);
    }
    return counts;
  }
}
