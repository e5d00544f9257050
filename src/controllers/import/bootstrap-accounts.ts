import {
  clusterRoleBindings,
  clusterRoles,
  isPending,
  rbacGroup,
  type SigningRequest,
  serviceAccounts,
  signingRequests,
} from "../../api/builtin.ts";
import { systemNamespace } from "../../api/keys.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { requestSelector, validateJoinRequest } from "../../api/registration/join-request.ts";
import { managedClusters } from "../../api/registration/managed-cluster.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import { requestToken } from "../../kube/account-token.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { approveRequest } from "../../kube/signing-requests.ts";

export interface BootstrapToken {
  readonly token: string;
  readonly accountUid: string;
  readonly renewAt: number;
}

export type RequestDecision =
  { readonly action: "wait" | "reissue" } | { readonly action: "approve" | "stop"; readonly request: SigningRequest };

const tokenLifetime = 3_600_000;

/** In our own namespace, where no one else can get its tokens. deploy/install/import.yaml relies on the name. */
function accountOf(cluster: string): { namespace: string; name: string } {
  return { namespace: systemNamespace, name: `import-${cluster}` };
}

/**
 * Decides on one bootstrap account's signing requests. The account gets one certificate, for the agent that the hub saw
 * on the cluster. A second request means a restarted agent or a leaked token, and both call for a new account.
 */
export function decideOnRequests(requests: readonly SigningRequest[], agentId: string | undefined): RequestDecision {
  const denied = requests.find(({ status }) => status?.conditions?.some(({ type }) => type === "Denied"));
  if (denied) return { action: "stop", request: denied };
  const request = requests.find(isPending);
  if (!request) return { action: "wait" };
  if (requests.length > 1) return { action: "reissue" };
  const validation = validateJoinRequest(request);
  const isAgents = validation.refusal === undefined && validation.agentId === agentId;
  return isAgents ? { action: "approve", request } : { action: "wait" };
}

/** A bootstrap ServiceAccount for each import, with which only that cluster can ask to join. */
export class BootstrapAccounts {
  readonly #hub: Cluster;
  readonly #objects: ComputedObjects;
  readonly #issued = new Map<string, BootstrapToken>();

  constructor(hub: Cluster, pipeline: Pipeline, wake: (cluster: string) => void) {
    this.#hub = hub;
    this.#objects = new ComputedObjects(hub, pipeline, "Import", wake);
  }

  /** Undefined while a deleted account is yet to come back. */
  async issue(cluster: string, signal: AbortSignal): Promise<BootstrapToken | undefined> {
    const { client, clock } = this.#hub;
    const failures = describeFailures(
      await this.#objects.sync(cluster, accessObjects(cluster), { prune: true }, signal),
    );
    if (failures) throw new Problem("HubRefused", failures);
    const accountUid = (await client.get(serviceAccounts, accountOf(cluster)))?.metadata.uid;
    if (!accountUid) return undefined;
    const known = this.#issued.get(cluster);
    if (known?.accountUid === accountUid && known.renewAt > clock.now()) return known;

    const { token } = await requestToken(client, accountOf(cluster), tokenLifetime);
    this.#issued.set(cluster, { token, accountUid, renewAt: clock.now() + tokenLifetime / 2 });
    return this.#issued.get(cluster);
  }

  /** Reads the requests afresh, so that no lagging cache can hide an approval. */
  async reviewRequests(cluster: string, { accountUid }: BootstrapToken, agentId: string | undefined): Promise<void> {
    const { client, log } = this.#hub;
    const account = accountOf(cluster);
    const user = `system:serviceaccount:${account.namespace}:${account.name}`;
    const listed = await client.list(signingRequests, { labelSelector: requestSelector(cluster) });
    const requests = listed.filter(({ spec }) => spec.username === user);
    // The agent would wait on an earlier account's request for ever.
    for (const { metadata } of requests.filter((request) => request.spec.uid !== accountUid && isPending(request))) {
      await client.delete(signingRequests, metadata, { uid: metadata.uid });
    }

    const verdict = decideOnRequests(
      requests.filter(({ spec }) => spec.uid === accountUid),
      agentId,
    );
    if (verdict.action === "approve") {
      await approveRequest(client, verdict.request, "FleetsyncImport", "The hub installed this agent itself.");
      log.info({ cluster, request: verdict.request.metadata.name }, "signing request approved");
    } else if (verdict.action === "reissue") {
      log.warn({ cluster }, "an import's token was used for a second request, and is being replaced");
      await client.delete(serviceAccounts, account, { uid: accountUid });
    } else if (verdict.action === "stop") {
      const { name } = verdict.request.metadata;
      throw new Problem(
        "RequestDenied",
        `the agent's request was denied; to try again, run: kubectl delete csr ${name}`,
      );
    }
  }

  /** Deleting the account ends every token that it had. */
  async revoke(cluster: string, signal: AbortSignal): Promise<void> {
    this.#issued.delete(cluster);
    const failures = describeFailures(await this.#objects.sync(cluster, [], { prune: true }, signal));
    if (failures) throw new Problem("HubRefused", failures);
    await this.#objects.forget(cluster);
  }

  /** Wakes the clusters whose imports an earlier process left open. */
  wakeRecorded(): Promise<void> {
    return this.#objects.wakeRecorded();
  }
}

function accessObjects(cluster: string): KubeObject[] {
  const account = accountOf(cluster);
  const metadata = { name: `fleetsync:import:${cluster}` };
  const rules = [
    {
      apiGroups: [signingRequests.group],
      resources: [signingRequests.plural],
      verbs: ["create", "get", "list", "watch"],
    },
    {
      apiGroups: [managedClusters.group],
      resources: [managedClusters.plural],
      resourceNames: [cluster],
      verbs: ["get"],
    },
  ];
  return [
    { ...typeMeta(serviceAccounts), metadata: account, automountServiceAccountToken: false },
    { ...typeMeta(clusterRoles), metadata, rules },
    {
      ...typeMeta(clusterRoleBindings),
      metadata,
      roleRef: { apiGroup: rbacGroup, kind: clusterRoles.kind, name: metadata.name },
      subjects: [{ kind: serviceAccounts.kind, ...account }],
    },
  ];
}
