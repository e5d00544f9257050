import type { SigningRequest } from "../../api/builtin.ts";
import { Problem } from "../../api/problem.ts";
import { refuseClusterName } from "../../api/registration/identity.ts";
import {
  type JoinRequestValidation,
  requestSelector,
  validateJoinRequest,
} from "../../api/registration/join-request.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { approveRequest, pendingRequests } from "../../kube/signing-requests.ts";

/** An administrator's part in joining a cluster: finding its agent's signing request, and accepting it. */

export interface JoinRequests {
  readonly cluster: ManagedCluster;
  /** Pending requests, apart from renewals, which the hub approves by itself. */
  readonly requests: readonly (JoinRequestValidation & { readonly request: SigningRequest })[];
}

/** Waits up to `timeout` milliseconds for the cluster's agent to request a certificate. */
export async function findJoinRequests({ client, clock }: Cluster, name: string, timeout = 0): Promise<JoinRequests> {
  const refusal = refuseClusterName(name);
  if (refusal) throw new Problem("InvalidName", refusal);
  for (const deadline = clock.now() + timeout; ; await sleep(clock, 250)) {
    const requests = (await pendingRequests(client, requestSelector(name)))
      .map((request) => ({ ...validateJoinRequest(request), request }))
      .filter((examined) => examined.refusal !== undefined || !examined.isRenewal);
    const cluster = await client.get(managedClusters, { name });
    const hasAsked = requests.some((examined) => examined.refusal === undefined);
    if (cluster && (hasAsked || timeout === 0)) return { cluster, requests };
    if (clock.now() >= deadline) {
      throw new Problem(
        "NotFound",
        `no agent has asked to join as "${name}"; start one with: fleetsync agent --cluster-name ${name}`,
      );
    }
  }
}

/** Anyone with a bootstrap token can ask in any cluster's name, so between two requests only a person can choose. */
export function chooseRequest({ requests }: JoinRequests, name?: string): SigningRequest | undefined {
  const candidates = requests.filter(({ request, refusal }) =>
    name ? request.metadata.name === name : refusal === undefined,
  );
  const [chosen = name ? undefined : requests[0], ...others] = candidates;
  if (name && !chosen) throw new Problem("NotFound", `"${name}" is not a pending request of this cluster`);
  if (chosen?.refusal !== undefined) {
    const { name } = chosen.request.metadata;
    throw new Problem(
      "UnsafeRequest",
      `${name} cannot be approved: ${chosen.refusal}; run: kubectl certificate deny ${name}`,
    );
  }
  if (others.length > 0) {
    throw new Problem(
      "AmbiguousRequest",
      `${candidates.length} requests are pending; find the right one in the agent's log, and pass it with --request`,
    );
  }
  return chosen?.request;
}

/** Acceptance goes first: someone who may not accept the cluster must not get its certificate approved. */
export async function acceptCluster(
  { client }: Cluster,
  cluster: ManagedCluster,
  request: SigningRequest | undefined,
): Promise<void> {
  const { name, uid, deletionTimestamp } = cluster.metadata;
  if (deletionTimestamp) throw new Problem("Terminating", `the ManagedCluster ${name} is being deleted`);
  if (!cluster.spec?.hubAcceptsClient) {
    await client.patch(
      managedClusters,
      { name },
      { metadata: { uid }, spec: { hubAcceptsClient: true } },
      { manager: "fleetsync-accept" },
    );
  }
  if (request) await approveRequest(client, request, "FleetsyncAccept", "Approved with fleetsync clusters accept.");
}
