import { groupBy } from "../../api/collections.ts";
import { requestSelector } from "../../api/registration/join-request.ts";
import { clusterLabels } from "../../api/registration/keys.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { clusterStateOf } from "../../api/registration/state.ts";
import { count } from "../../api/text.ts";
import { hasStatus } from "../../kube/errors.ts";
import { pendingRequests } from "../../kube/signing-requests.ts";
import { agentTransportOf } from "../../subscription/fleet/transport.ts";
import { judgeCluster } from "../../verdict/cluster.ts";
import { controllerScope, isSilent, unlessSilent } from "../../verdict/hub.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags, OutputFormat } from "../options.ts";
import { printObjects } from "../output.ts";
import { HubWatch } from "../subscriptions/hub-watch.ts";
import { hubLine, verdictCell } from "../subscriptions/status-text.ts";
import { print, table, warn } from "../terminal.ts";

export async function listCommand(flags: ClusterFlags & { selector?: string; output?: OutputFormat }): Promise<void> {
  await withCluster(flags, async (hub) => {
    const { client, clock } = hub;
    const clusters = await client.list(managedClusters, { labelSelector: flags.selector });
    if (flags.output) return printObjects(clusters, flags.output);
    if (clusters.length === 0)
      return print(flags.selector ? "No cluster matches." : "No clusters. To invite one: fleetsync clusters token");

    // Many who may see clusters may not see signing requests.
    const requests = await pendingRequests(client, requestSelector()).catch((error: unknown) =>
      hasStatus(error, 403) ? [] : Promise.reject(error),
    );
    const pending = groupBy(requests, ({ metadata }) => metadata.labels?.[clusterLabels.clusterName]);
    const hubVerdict = await new HubWatch(hub).read([controllerScope("registration")]);
    if (isSilent(hubVerdict)) warn(`Hub: ${hubLine(hubVerdict)}`);
    const rows = clusters.map((cluster) => {
      const { metadata, status } = cluster;
      const waiting = pending.get(metadata.name)?.length;
      const verdict = unlessSilent(judgeCluster(cluster, clock.now(), waiting), hubVerdict);
      return [
        metadata.name,
        clusterStateOf(cluster),
        metadata.labels?.[clusterLabels.clusterSet] ?? "",
        status?.version?.kubernetes ?? "",
        `${status?.capacity?.cpu ?? ""}`,
        `${status?.capacity?.memory ?? ""}`,
        agentTransportOf(cluster) ?? "",
        verdictCell(verdict),
        waiting
          ? `${count(waiting, "request")} pending; see: fleetsync clusters accept ${metadata.name} --dry-run`
          : verdict.message,
      ];
    });
    print(table([["NAME", "STATE", "SET", "VERSION", "CPU", "MEMORY", "TRANSPORT", "VERDICT", "NOTE"], ...rows]));
  });
}
