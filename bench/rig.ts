import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { namespaces } from "../src/api/builtin.ts";
import { type KubeObject, type ResourceOf, typeMeta } from "../src/api/object.ts";
import type { Selection } from "../src/kube/client.ts";
import { Cluster } from "../src/kube/cluster.ts";
import { forEachConcurrently } from "../src/kube/concurrency.ts";
import { loadClusterAccess } from "../src/kube/kubeconfig.ts";
import { createLogger } from "../src/kube/log.ts";
import { type ControlPlane, startControlPlane } from "../src/sandbox/control-plane.ts";
import { type Kubectl, kubectlFor } from "../src/sandbox/kubectl.ts";
import { Daemon } from "../src/sandbox/process.ts";
import type { Tools } from "../src/sandbox/tools.ts";
import { until } from "../src/sandbox/until.ts";

/** npm runs scripts from the package's root. */
export const executable = join(process.cwd(), "bin", "fleetsync.js");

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

export function smallObjects(count: number, namespace?: string): KubeObject[] {
  return Array.from({ length: count }, (_, index) => smallObject(index, "first", namespace));
}

export interface Running {
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  peakMebibytes(): number;
  /** So far, with that of the programs that it has run. */
  cpuSeconds(): number;
  openSockets(): number;
  stop(): Promise<unknown>;
}

/** Fields 14 to 17 are the user and system time of a process and of its children, in hundredths of a second. */
function cpuSecondsOf(pid: string): number {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 17);
  return ticks.reduce((sum, each) => sum + Number(each), 0) / 100;
}

/** The processes that `start` starts inherit these variables. */
export async function withVariables<T>(variables: Record<string, string>, start: () => Promise<T>): Promise<T> {
  const before = process.env;
  process.env = { ...before, ...variables };
  return start().finally(() => {
    process.env = before;
  });
}

/** One real control plane, and the instruments that the benchmarks share. */
export class Rig {
  readonly kubeconfig: string;
  /** The URL of its etcd. */
  readonly etcd: string;
  readonly cluster: Cluster;
  readonly kubectl: Kubectl;
  readonly folder: string;
  readonly stop: () => Promise<void>;
  #counter = 0;
  #bareAgent: https.Agent | undefined;

  private constructor(tools: Tools, folder: string, { kubeconfig, etcd, stop: stopPlane }: ControlPlane) {
    this.etcd = etcd;
    this.folder = folder;
    this.kubeconfig = kubeconfig;
    this.cluster = new Cluster(loadClusterAccess({ kubeconfig }), createLogger("silent"));
    this.kubectl = kubectlFor(tools.kubectl, kubeconfig);
    this.stop = () => {
      this.#bareAgent?.destroy();
      return this.cluster.close().then(stopPlane);
    };
  }

  static async start(tools: Tools, folder: string): Promise<Rig> {
    return new Rig(tools, folder, await startControlPlane(tools, folder));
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
      url: /"listening":"(.*?)"/.exec(log())?.[1],
      peakMebibytes: () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024,
      cpuSeconds: () => cpuSecondsOf(pid),
      openSockets: () =>
        readdirSync(`/proc/${pid}/fd`).filter((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith("socket:"))
          .length,
      stop: () => daemon.stop("TERM"),
    };
  }

  /** A hub with every default controller and an empty cache, for the Subscriptions of one namespace. */
  hub(namespace: string): Promise<Running> {
    const cache = join(this.folder, `cache-${this.#counter++}`);
    const flags = ["--watch-namespace", namespace, "--trusted-namespace", namespace, "--listen", "127.0.0.1:0"];
    return this.run("run", ...flags, "--cache-dir", cache);
  }

  /** The floor: server-side apply over 16 kept-alive connections, with none of our code in the way. */
  async bareApply(objects: readonly KubeObject[]): Promise<void> {
    const { cluster, user } = loadClusterAccess(this);
    const [ca, cert, key] = [cluster.caData, user.certData, user.keyData].map((data) => atob(data ?? ""));
    this.#bareAgent ??= new https.Agent({ keepAlive: true, ca, cert, key });
    const headers = { "Content-Type": "application/apply-patch+yaml" };
    const options = { method: "PATCH", agent: this.#bareAgent, headers };
    await forEachConcurrently(objects, 16, async (object) => {
      const { apiVersion, kind, metadata } = object;
      const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
      const collection = `${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${metadata.namespace}/${plural}`;
      const url = `${cluster.server}/${collection}/${metadata.name}?fieldManager=bare&force=true`;
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        https.request(url, options, resolve).on("error", reject).end(JSON.stringify(object));
      });
      const body = await text(response);
      if ((response.statusCode ?? 0) >= 300) throw new Error(body);
    });
  }

  /** Times from the start of `action` until a watch has shown one object, or `count` of a selection, as wanted. */
  async secondsUntil<T extends KubeObject>(
    resource: ResourceOf<T>,
    { name, count = 1, ...selection }: Selection & { name?: string; count?: number },
    isWanted: (object: T) => boolean,
    action: () => Promise<unknown>,
  ): Promise<number> {
    const fieldSelector = name && `metadata.name=${name}`;
    const { informer, release } = this.cluster.watches.open(resource, { ...selection, fieldSelector });
    await informer.ready();
    const found = new Set<string>();
    let stopListening = (): void => {};
    const seen = new Promise<void>((resolve, reject) => {
      stopListening = informer.listen(
        (_before, after, key) => after && isWanted(after) && found.add(key).size === count && resolve(),
      );
      setTimeout(
        () => reject(new Error(`${found.size} of ${count} ${resource.plural} became as wanted`)),
        600_000,
      ).unref();
    });
    return seconds(() => Promise.all([action(), seen])).finally(() => {
      stopListening();
      release();
    });
  }

  /** The API server's own count of requests for the resources that a pattern matches, watches aside. */
  async objectRequests(resources = "configmaps"): Promise<{ all: number; writes: number }> {
    const pattern = new RegExp(
      `^apiserver_request_total\\{.*,resource="(?:${resources})".*,verb="(\\w+)".*\\} (\\S+)$`,
    );
    const counts = { all: 0, writes: 0 };
    for await (const line of this.cluster.client.connection.lines({ method: "GET", path: "/metrics" }, 30_000)) {
      const [, verb, amount] = pattern.exec(line) ?? [];
      if (!verb || verb === "WATCH") continue;
      counts.all += Number(amount);
      if (verb !== "GET" && verb !== "LIST") counts.writes += Number(amount);
    }
    return counts;
  }
}
