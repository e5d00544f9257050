import { createHash } from "node:crypto";
import { events } from "../api/builtin.ts";
import { type ConditionUpdate, timestamp } from "../api/conditions.ts";
import { fieldManager } from "../api/keys.ts";
import { type KubeObject, typeMeta } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { truncate } from "../api/text.ts";
import type { KubeClient } from "./client.ts";
import type { Clock } from "./clock.ts";
import { hasStatus } from "./errors.ts";
import type { Logger } from "./log.ts";

export type EventType = "Normal" | "Warning";

const rememberedEvents = 4096;
const backlogLimit = 10_000;

/** Records Events in the background, one at a time. A repeat raises the first one's count. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #observed = new Map<string, { count: number; firstTimestamp: string }>();
  readonly #backlog = new Map<string, KubeObject>();
  #sending: Promise<void> | undefined;

  constructor(client: KubeClient, clock: Clock, log: Logger) {
    this.#client = client;
    this.#clock = clock;
    this.#log = log;
  }

  record(subject: KubeObject, type: EventType, reason: ConditionUpdate["reason"], message: string): void {
    const { name, namespace, uid } = subject.metadata;
    const id = createHash("sha256").update(`${uid}\0${reason}\0${message}`).digest("hex").slice(0, 16);
    const now = timestamp(this.#clock.now());
    const earlier = this.#observed.get(id);
    const series = { count: (earlier?.count ?? 0) + 1, firstTimestamp: earlier?.firstTimestamp ?? now };
    if (this.#observed.size >= rememberedEvents) this.#observed.clear();
    this.#observed.set(id, series);

    // Events are best effort: under load they are dropped, so that they never hold up a reconcile.
    if (this.#backlog.size >= backlogLimit) return;
    this.#backlog.set(id, {
      ...typeMeta(events),
      metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${id}`, namespace: namespace ?? "default" },
      involvedObject: { apiVersion: subject.apiVersion, kind: subject.kind, name, namespace, uid },
      source: { component: fieldManager },
      type,
      reason,
      message: truncate(message, 1024),
      lastTimestamp: now,
      ...series,
    });
    this.#sending ??= this.#send();
  }

  async flush(): Promise<void> {
    await this.#sending;
  }

  async #send(): Promise<void> {
    for (const [id, event] of this.#backlog) {
      this.#backlog.delete(id);
      await this.#store(event).catch((error: unknown) =>
        this.#log.debug({ error: messageOf(error) }, "event not recorded"),
      );
    }
    this.#sending = undefined;
  }

  /** A create costs the server less than an apply. An Event that seems new may have been recorded before a restart. */
  async #store(event: KubeObject): Promise<unknown> {
    const options = { metadataOnly: true };
    if (event.count !== 1) return this.#client.apply(events, event, options);
    return this.#client.create(events, event, options).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      return this.#client.apply(events, event, options);
    });
  }
}
