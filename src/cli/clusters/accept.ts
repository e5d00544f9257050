import { clusterCondition } from "../../api/registration/managed-cluster.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { confirm, print, table } from "../terminal.ts";
import { acceptCluster, chooseRequest, findJoinRequests, type JoinRequests } from "./join-requests.ts";

interface Flags extends ClusterFlags {
  request?: string;
  wait?: number;
  dryRun?: boolean;
  yes?: boolean;
}

export async function acceptCommand(name: string, flags: Flags): Promise<void> {
  await withCluster(flags, async (hub) => {
    const joinRequests = await findJoinRequests(hub, name, flags.wait);
    const { cluster } = joinRequests;
    print(describe(joinRequests));
    const request = chooseRequest(joinRequests, flags.request);
    if (!request && cluster.spec?.hubAcceptsClient) return print(`${name} is accepted already.`);
    if (request && clusterCondition(cluster, "joined"))
      print(`${name} has joined before. Whoever holds this request's key will receive its work.`);
    if (flags.dryRun || !(flags.yes || (await confirm(`Accept ${name}?`)))) return print("Nothing was changed.");
    await acceptCluster(hub, cluster, request);
    print(request ? `Approved ${request.metadata.name} and accepted ${name}.` : `Accepted ${name}.`);
  });
}

function describe({ cluster: { metadata, spec }, requests }: JoinRequests): string {
  const facts = table([
    ["Cluster:", metadata.name],
    [
      "Labels:",
      Object.entries(metadata.labels ?? {})
        .map((pair) => pair.join("="))
        .join(", ") || "none",
    ],
    ["Addresses:", spec?.managedClusterClientConfigs?.map(({ url }) => url).join(", ") || "none"],
  ]);
  const rows = requests.map((examined) => [
    examined.request.metadata.name,
    examined.request.spec.username ?? "",
    examined.request.metadata.creationTimestamp ?? "",
    examined.refusal === undefined ? examined.agentId : `refused: ${examined.refusal}`,
  ]);
  return `${facts}\n\n${rows.length > 0 ? table([["REQUEST", "REQUESTER", "CREATED", "AGENT"], ...rows]) : "No signing request is pending."}\n`;
}
