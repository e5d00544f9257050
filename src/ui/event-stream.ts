import type { ServerResponse } from "node:http";
import { messageOf } from "../api/problem.ts";
import type { Cancel } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { DashboardSnapshot } from "./model.ts";
import { type Observed, Observer } from "./observer.ts";

export interface EventStreamOptions {
  readonly namespace: string | undefined;
  /** Milliseconds between two checks that the API server answers. */
  readonly probeInterval: number;
  describe(observed: Observed): Omit<DashboardSnapshot, "origin">;
}

export const maxViewers = 32;
const throttle = 500;
/** Outlasts a reload, or a look at another tab. */
const idleTimeout = 60_000;

/** Streams snapshots to open pages as server-sent events. The cluster is watched only while a page is open. */
export class EventStream {
  readonly #cluster: Cluster;
  readonly #options: EventStreamOptions;
  /** With the JSON of each section as it was last sent there. */
  readonly #viewers = new Map<ServerResponse, Map<string, string>>();
  readonly #sections = new Map<string, string>();
  #observer: Observer | undefined;
  #publishedAt = 0;
  #cancelPublishing: Cancel | undefined;
  #cancelIdleStop: Cancel | undefined;

  constructor(cluster: Cluster, options: EventStreamOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  get isFull(): boolean {
    return this.#viewers.size >= maxViewers;
  }

  add(response: ServerResponse): void {
    const { namespace, probeInterval } = this.#options;
    this.#cancelIdleStop?.();
    this.#observer ??= new Observer(this.#cluster, namespace, probeInterval, () => this.#schedule());
    this.#viewers.set(response, new Map());
    response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    response.on("drain", () => this.#send(response));
    response.on("close", () => {
      if (this.#viewers.delete(response) && this.#viewers.size === 0)
        this.#cancelIdleStop = this.#cluster.clock.after(idleTimeout, () => this.stop());
    });
    this.#send(response);
  }

  stop(): void {
    this.#cancelIdleStop?.();
    this.#cancelPublishing?.();
    this.#cancelPublishing = undefined;
    this.#observer?.stop();
    this.#observer = undefined;
    this.#viewers.clear();
    this.#sections.clear();
  }

  #schedule(): void {
    if (!this.#observer) return;
    const { clock } = this.#cluster;
    const wait = Math.min(this.#publishedAt + throttle - clock.now(), throttle);
    this.#cancelPublishing ??= clock.after(wait, () => {
      this.#cancelPublishing = undefined;
      if (this.#observer) this.#publish(this.#observer);
      this.#publishedAt = clock.now();
    });
  }

  #publish({ origin, observed }: Observer): void {
    let snapshot: Partial<DashboardSnapshot>;
    try {
      snapshot = { origin, ...this.#options.describe(observed) };
    } catch (error) {
      // In the sandbox this process is the hub too, and an object that fits no schema must not end it.
      snapshot = { origin: { ...origin, outage: `an object could not be read: ${messageOf(error)}` } };
    }
    for (const [name, section] of Object.entries(snapshot)) this.#sections.set(name, JSON.stringify(section));
    for (const response of this.#viewers.keys()) this.#send(response);
  }

  /** A slow reader skips states rather than queueing them. */
  #send(response: ServerResponse): void {
    const sent = this.#viewers.get(response);
    if (!sent || response.writableNeedDrain) return;
    const changed = [...this.#sections].filter(([name, json]) => sent.get(name) !== json);
    for (const [name, json] of changed) sent.set(name, json);
    if (changed.length > 0)
      response.write(`data: {${changed.map(([name, json]) => `"${name}":${json}`).join(",")}}\n\n`);
  }
}
