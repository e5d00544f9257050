import { systemNamespace } from "../api/keys.ts";
import { leaseNameOf, shardLabel } from "../api/shard.ts";
import type { Cluster } from "../kube/cluster.ts";
import { Leadership } from "../kube/leadership.ts";
import { serve } from "./http-server.ts";
import { chooseControllers } from "./hub-controllers.ts";
import { probeRoutes, type Readiness } from "./probes.ts";
import { RunningControllers } from "./running-controllers.ts";
import { RestartedOnRestore, type Service } from "./service.ts";
import { HubWebhooks } from "./webhooks.ts";
import type { HubOptions } from "./wiring.ts";

const defaultLeaseDuration = 15_000;

export interface Hub {
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  /** Lets the writes under way finish. The cluster's connection stays open. */
  stop(): Promise<void>;
}

/** Wires the chosen controllers to one cluster and starts them: at once, or whenever this replica leads. */
export async function startHub(cluster: Cluster, options: HubOptions): Promise<Hub> {
  const { listen, leaderElect, shard, leaseNamespace = systemNamespace } = options;
  const chosen = chooseControllers(options);
  const elects = leaderElect || shard !== undefined;
  let service: Service | undefined;
  const readiness = (): Readiness => service?.readiness() ?? { ready: false, message: "starting" };
  const routes = listen ? await probeRoutes(cluster, readiness) : undefined;
  const server = listen && routes ? await serve(listen, routes, cluster.log) : undefined;
  const webhooks =
    "subscription" in chosen ? new HubWebhooks(cluster, routes, elects ? leaseNamespace : undefined) : undefined;
  const run = (on: Cluster): Service =>
    new RestartedOnRestore(on, () => new RunningControllers(chosen, { cluster: on, options, webhooks }));
  service = elects ? whileLeading(cluster, { ...options, leaseNamespace }, run) : run(cluster);
  return {
    url: server?.url,
    async stop() {
      await Promise.all([server?.stop(), webhooks?.stop(), service.stop()]);
    },
  };
}

function whileLeading(
  cluster: Cluster,
  { shard, leaseNamespace, leaseDuration = defaultLeaseDuration }: HubOptions & { leaseNamespace: string },
  run: (fenced: Cluster) => Service,
): Service {
  const lease = { namespace: leaseNamespace, name: leaseNameOf(shard), labels: { [shardLabel]: shard ?? "" } };
  const leadership = new Leadership(cluster, { lease, duration: leaseDuration }, run);
  return {
    stop: () => leadership.stop(),
    readiness() {
      const { running, election } = leadership;
      if (running) return running.readiness();
      // A standby is ready: it takes webhooks, and a rolling update must not wait for it to lead.
      const message = election.lastError ?? `standing by; ${election.holder ?? "no one"} leads`;
      return { ready: !election.lastError, message };
    },
  };
}
