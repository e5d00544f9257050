import { type HubScope, hubFlags, partsOf } from "../api/hub-scope.ts";
import { systemNamespace } from "../api/keys.ts";
import type { Cluster } from "../kube/cluster.ts";
import { serve } from "./http-server.ts";
import { chooseControllers } from "./hub-controllers.ts";
import { mayUseLeases, whileAlone, whileLeading } from "./hub-lease.ts";
import { probeRoutes, type Readiness } from "./probes.ts";
import { RunningControllers } from "./running-controllers.ts";
import { RestartedOnRestore, type Service, together } from "./service.ts";
import { HubWebhooks } from "./webhooks.ts";
import type { HubOptions } from "./wiring.ts";

/** It is on every cluster and cannot be deleted, and a hub that is not deployed may have no namespace of its own. */
const plainLeaseNamespace = "kube-system";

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
  const scope = { controllers: Object.keys(chosen), namespaces: options.watchNamespace ?? ["*"], shard };
  const namespace = elects ? leaseNamespace : (options.leaseNamespace ?? plainLeaseNamespace);
  const lease = { scope, flags: hubFlags.parse(options), namespace, duration: options.leaseDuration };
  const standsBack = options.standsBack && !elects && (await mayUseLeases(cluster, namespace));
  let service: Service | undefined;
  const readiness = (): Readiness => service?.readiness() ?? { ready: false, message: "starting" };
  const routes = listen ? await probeRoutes(cluster, readiness) : undefined;
  const server = listen && routes ? await serve(listen, routes, cluster.log) : undefined;
  const webhooks =
    "subscription" in chosen ? new HubWebhooks(cluster, routes, elects ? leaseNamespace : undefined) : undefined;
  const run = (on: Cluster, { controllers: names }: HubScope): Service => {
    const controllers = Object.fromEntries(Object.entries(chosen).filter(([name]) => names?.includes(name)));
    return new RestartedOnRestore(on, () => new RunningControllers(controllers, { cluster: on, options, webhooks }));
  };
  const runAlone = (part: HubScope): Service => whileAlone(cluster, { ...lease, scope: part }, (on) => run(on, part));
  if (elects) service = whileLeading(cluster, lease, (on) => run(on, scope));
  else service = standsBack ? together(partsOf(scope).map(runAlone)) : run(cluster, scope);
  return {
    url: server?.url,
    async stop() {
      await Promise.all([server?.stop(), webhooks?.stop(), service.stop()]);
    },
  };
}
