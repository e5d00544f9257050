import { isPending, type SigningRequest, signingRequests } from "../api/builtin.ts";
import type { Reason } from "../api/reasons.ts";
import type { KubeClient } from "./client.ts";

export async function pendingRequests(client: KubeClient, labelSelector: string): Promise<SigningRequest[]> {
  return (await client.list(signingRequests, { labelSelector })).filter(isPending);
}

/** Fails with a 409 if the request has changed since it was read. */
export async function approveRequest(
  client: KubeClient,
  request: SigningRequest,
  reason: Reason,
  message: string,
): Promise<void> {
  const conditions = [...(request.status?.conditions ?? []), { type: "Approved", status: "True", reason, message }];
  await client.replace(signingRequests, { ...request, status: { conditions } }, { subresource: "approval" });
}
