import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../api/problem.ts";
import { type RunningCluster, startCluster } from "../cluster.ts";
import type { Tools } from "../tools.ts";

export interface ProvisionRequest {
  /** The UID of the object that asks for the cluster. */
  readonly id: string;
  readonly name: string;
  readonly version: string;
}

/** Where simulated installers get their clusters. */
export interface Cloud {
  /** An administrator's kubeconfig, if the cluster has an API server. Asking again gives the same cluster. */
  provide(request: ProvisionRequest): Promise<string | undefined>;
  destroy(id: string): Promise<void>;
  /** Hibernates a cluster, or resumes it. */
  setRunning(id: string, isRunning: boolean): Promise<void>;
  /** The newest cluster of that name. */
  find(name: string): RunningCluster | undefined;
  stop(): Promise<void>;
}

/** Each takes about 250 MB, and a commit could ask for any number. */
const mostClusters = 8;

/** Each cluster is a real API server, with its files in `folder/NAME`. */
export class LocalCloud implements Cloud {
  readonly #tools: Tools;
  readonly #folder: string;
  readonly #running = new Map<string, RunningCluster>();
  readonly #namesUsed = new Map<string, number>();
  #lastStart: Promise<unknown> = Promise.resolve();

  constructor(tools: Tools, folder: string) {
    this.#tools = tools;
    this.#folder = folder;
  }

  async provide(request: ProvisionRequest): Promise<string> {
    // One at a time: an API server takes every core it can get while it starts.
    const starting = this.#lastStart.then(() => this.#running.get(request.id) ?? this.#start(request));
    this.#lastStart = starting.catch(() => {});
    return readFileSync((await starting).kubeconfig, "utf8");
  }

  async destroy(id: string): Promise<void> {
    await this.#running.get(id)?.stop();
    this.#running.delete(id);
  }

  async setRunning(id: string, isRunning: boolean): Promise<void> {
    await this.#running.get(id)?.setRunning(isRunning);
  }

  find(name: string): RunningCluster | undefined {
    return [...this.#running.values()].findLast((cluster) => cluster.name === name);
  }

  async stop(): Promise<void> {
    await this.#lastStart;
    await Promise.all([...this.#running.keys()].map((id) => this.destroy(id)));
  }

  async #start({ id, name, version }: ProvisionRequest): Promise<RunningCluster> {
    if (this.#running.size >= mostClusters) {
      throw new Problem("SandboxFull", `the sandbox provisions at most ${mostClusters} clusters; destroy one first`);
    }
    const ordinal = (this.#namesUsed.get(name) ?? 0) + 1;
    this.#namesUsed.set(name, ordinal);
    const folder = join(this.#folder, ordinal === 1 ? name : `${name}_${ordinal}`);
    const cluster = await startCluster(this.#tools, folder, name, { version });
    this.#running.set(id, cluster);
    return cluster;
  }
}
