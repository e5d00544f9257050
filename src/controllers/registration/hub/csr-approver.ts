import { accessReviews, isPending, type SigningRequest, signingRequests } from "../../../api/builtin.ts";
import { typeMeta } from "../../../api/object.ts";
import { requestSelector, validateJoinRequest } from "../../../api/registration/join-request.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { LoopController } from "../../../kube/control-loop.ts";
import type { Informer } from "../../../kube/informer.ts";
import { approveRequest } from "../../../kube/signing-requests.ts";
import { conflictRetry } from "../status.ts";
import { renewalRight } from "./rbac-objects.ts";

const askAgainAfter = 30_000;

/** Approves an accepted agent's request to renew its own certificate. Anything else stays pending, for a person. */
export class CsrApprover extends LoopController {
  readonly #trustedUsers: readonly string[];
  readonly #requests: Informer<SigningRequest>;

  /** The first requests of `trustedUsers` are approved too. */
  constructor(hub: Cluster, trustedUsers: readonly string[]) {
    super(hub, "signing-requests", { conflictRetry });
    this.#trustedUsers = trustedUsers;
    this.#requests = this.loop.watchPrimary(signingRequests, undefined, { labelSelector: requestSelector() });
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const { client, clock, log } = this.cluster;
    const request = this.#requests.get(name);
    if (!request || !isPending(request)) return undefined;
    const requester = request.spec.username ?? "";
    const validation = validateJoinRequest(request);
    if (validation.refusal !== undefined) {
      log.warn({ request: name, requester, why: validation.refusal }, "signing request left pending");
      return undefined;
    }
    if (!this.#trustedUsers.includes(requester)) {
      if (!validation.isRenewal) return undefined;
      // A denied cluster may be accepted again.
      if (!(await this.#mayRenew(request))) return clock.now() + askAgainAfter;
    }
    const message = validation.isRenewal ? "The agent may renew its certificate." : "The requester is trusted.";
    await approveRequest(client, request, "AutoApprovedByHubCSRApprovingController", message);
    log.info({ request: name, requester }, "signing request approved");
    return undefined;
  }

  async #mayRenew({ spec: { username, uid, groups, extra } }: SigningRequest): Promise<boolean> {
    const spec = { user: username, uid, groups, extra, resourceAttributes: renewalRight };
    const review = await this.cluster.client.create(accessReviews, {
      ...typeMeta(accessReviews),
      metadata: { name: "" },
      spec,
    });
    return review.status?.allowed === true;
  }
}
