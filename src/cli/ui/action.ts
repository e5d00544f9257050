import { resolve } from "node:path";
import { subscriptions } from "../../api/subscription.ts";
import { hasStatus } from "../../kube/errors.ts";
import { startDashboard } from "../../ui/dashboard.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { interrupted, print } from "../terminal.ts";

const usualPort = 7480;

export function uiCommand(flags: ClusterFlags & { port?: number }): Promise<void> {
  return withCluster(flags, async (cluster) => {
    const { port, namespace } = flags;
    // A wrong address or login is best said here. The page explains what is absent or forbidden.
    await cluster.client
      .pages(subscriptions, { namespace, metadataOnly: true })
      .next()
      .catch((error: unknown) => hasStatus(error, 403, 404) || Promise.reject(error));

    const options = { namespace, kubeconfig: flags.kubeconfig && resolve(flags.kubeconfig) };
    const dashboard = await startDashboard(cluster, { ...options, port: port ?? usualPort }).catch((error: unknown) =>
      port === undefined ? startDashboard(cluster, options) : Promise.reject(error),
    );
    const stopping = interrupted();
    print(`The dashboard is at ${dashboard.url}\nCtrl-C stops it.`);
    await stopping;
    await dashboard.stop();
  });
}
