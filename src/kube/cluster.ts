import { customResourceDefinitions } from "../api/builtin.ts";
import { KubeClient } from "./client.ts";
import { type Cancel, type Clock, sleep, systemClock } from "./clock.ts";
import { Connection, type Fence } from "./connection.ts";
import { Discovery } from "./discovery.ts";
import { EventRecorder } from "./events.ts";
import type { ClusterAccess } from "./kubeconfig.ts";
import type { Logger } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { Watches } from "./watches.ts";

const discoveryLag = 3000;

/** Everything that the controllers of one process share about one cluster. */
export class Cluster {
  readonly access: ClusterAccess;
  readonly client: KubeClient;
  readonly discovery: Discovery;
  readonly watches: Watches;
  readonly events: EventRecorder;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Metrics;
  /** Present on a leader. Whatever else it connects to must be fenced by this too. */
  readonly fence: Fence | undefined;

  constructor(
    access: ClusterAccess,
    log: Logger,
    clock: Clock = systemClock,
    metrics = new Metrics(),
    fence?: Fence,
    client = new KubeClient(new Connection(access, { clock, metrics, fence })),
  ) {
    this.access = access;
    this.fence = fence;
    this.client = client;
    this.discovery = new Discovery(client.connection, clock);
    this.client.restores.listen(() => this.discovery.forgetAll());
    this.watches = new Watches(this.client, clock, log);
    this.events = new EventRecorder(this.client, clock, log);
    this.clock = clock;
    this.log = log;
    this.metrics = metrics;
  }

  /** The same cluster, with a connection and watches of its own, that writes only while the fence allows. */
  fencedBy(fence: Fence): Cluster {
    return new Cluster(this.access, this.log, this.clock, this.metrics, fence);
  }

  /** Keeps discovery current as CRDs come, change and go, and tells the listener which group changed. */
  onKindsChanged(listener: (group: string) => void): Cancel {
    const { informer, release } = this.watches.open(customResourceDefinitions, { metadataOnly: true });
    const stopListening = informer.listen((_before, _after, name) => {
      const group = name.slice(name.indexOf(".") + 1);
      this.discovery.forget(group);
      listener(group);
    });
    return () => {
      stopListening();
      release();
    };
  }

  /** Discovery lags a CRD's last event. This tells of each changed group at once, and again when it has caught up. */
  onDiscoveryChanged(listener: (group: string) => void): Cancel {
    const timers = new Map<string, Cancel>();
    const stopListening = this.onKindsChanged((group) => {
      const settled = (): void => {
        timers.delete(group);
        this.discovery.forget(group);
        listener(group);
      };
      timers.get(group)?.();
      timers.set(group, this.clock.after(discoveryLag, settled));
      listener(group);
    });
    return () => {
      stopListening();
      for (const cancel of timers.values()) cancel();
    };
  }

  async close(): Promise<void> {
    this.watches.stop();
    const flushed = new AbortController();
    await Promise.race([this.events.flush(), sleep(this.clock, 1000, flushed.signal)]);
    flushed.abort();
    this.client.connection.close();
  }
}
