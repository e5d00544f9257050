import { type Named, parseFullName } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { subscriptions } from "../api/subscription.ts";
import { subscriptionReports } from "../api/subscription-report.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { destinationOf } from "../subscription/settings.ts";
import { EventStream, maxViewers } from "./event-stream.ts";
import type { Details } from "./model.ts";
import { answer, type DashboardServer, servePage } from "./server.ts";
import { detailsOf } from "./views/details.ts";
import type { ReportCache } from "./views/fleet.ts";
import { suggestWith } from "./views/remedies.ts";
import { snapshotOf } from "./views/snapshot.ts";
import { withStatusCopies } from "./views/subscriptions.ts";

export interface DashboardOptions {
  /** The default is any free one. */
  readonly port?: number;
  /** The default is all of them. */
  readonly namespace?: string;
  /** The file that suggested commands must name to reach this cluster. */
  readonly kubeconfig?: string;
  /** Milliseconds between two checks that the API server answers. */
  readonly probeInterval?: number;
}

export async function startDashboard(cluster: Cluster, options: DashboardOptions = {}): Promise<DashboardServer> {
  const { port = 0, namespace, kubeconfig, probeInterval = 5000 } = options;
  const suggest = suggestWith({ kubeconfig, context: cluster.access.context });
  const parsedReports: ReportCache = new WeakMap();
  const events = new EventStream(cluster, {
    namespace,
    probeInterval,
    describe: (observed) => snapshotOf(observed, cluster.clock.now(), suggest, parsedReports),
  });
  const server = await servePage(port, {
    "/events": (response) =>
      events.isFull ? answer(response, 503, `${maxViewers} pages are open already`) : events.add(response),
    "/details": async (response, query) => {
      const key = query.get("subscription") ?? "";
      const target = parseFullName(key);
      const isShown = /^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/.test(key) && (!namespace || namespace === target.namespace);
      try {
        const details = isShown && (await readDetails(cluster.client, target));
        if (details) answer(response, 200, JSON.stringify(details), "application/json");
        else answer(response, 404, `there is no such Subscription${namespace ? ` in ${namespace}` : ""}`);
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        answer(response, 403, `you are not allowed to get Subscriptions in ${target.namespace}`);
      }
    },
  });
  return {
    url: server.url,
    stop() {
      events.stop();
      return server.stop();
    },
  };
}

async function readDetails(client: KubeClient, target: Named): Promise<Details | undefined> {
  const stored = await client.get(subscriptions, target);
  if (!stored) return undefined;
  let objectsError: string | undefined;
  const note = (error: unknown): undefined => {
    objectsError = messageOf(error);
  };
  const [listed, report] = await Promise.all([
    client.get(subscriptionStatuses, target).catch(note),
    destinationOf(stored) === "fleet" ? client.get(subscriptionReports, target).catch(note) : undefined,
  ]);
  return { ...detailsOf(withStatusCopies(stored, listed), listed, report), objectsError };
}
