import { typeMeta } from "../../../api/object.ts";
import { accessReviews, isPending, type SigningRequest, signingRequests } from "../../../api/registration/builtin.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { approveRequest, examineRequest, requestSelector } from "../../../kube/signing-requests.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import { WorkQueue } from "../../../kube/work-queue.ts";
import { retryingConflicts } from "../status.ts";
import { renewalRight } from "./access.ts";

const askAgainAfter = 30_000;

/** Approves an accepted agent's request to renew its own certificate. Anything else stays pending, for a person. */
export class Approver {
  readonly #hub: Cluster;
  readonly #trustedUsers: readonly string[];
  readonly #requests: SharedWatch<SigningRequest>;
  readonly #queue: WorkQueue;

  /** The first requests of `trustedUsers` are approved too. */
  constructor(hub: Cluster, trustedUsers: readonly string[]) {
    const { clock, log } = hub;
    this.#hub = hub;
    this.#trustedUsers = trustedUsers;
    this.#requests = hub.watches.open(signingRequests, { labelSelector: requestSelector() });
    const reconcile = (name: string): Promise<number | undefined> => retryingConflicts(hub, this.#reconcile(name));
    this.#queue = new WorkQueue({
      name: "signing-requests",
      metrics: hub.metrics,
      reconcile,
      concurrency: 4,
      clock,
      log,
    });
    this.#requests.informer.listen((_before, _after, name) => this.#queue.add(name));
    for (const { metadata } of this.#requests.informer.items()) this.#queue.add(metadata.name);
  }

  async stop(): Promise<void> {
    this.#requests.release();
    await this.#queue.stop();
  }

  async #reconcile(name: string): Promise<number | undefined> {
    const { client, clock, log } = this.#hub;
    const request = this.#requests.informer.get(name);
    if (!request || !isPending(request)) return undefined;
    const requester = request.spec.username ?? "";
    const examination = examineRequest(request);
    if (examination.refusal !== undefined) {
      log.warn({ request: name, requester, why: examination.refusal }, "signing request left pending");
      return undefined;
    }
    if (!this.#trustedUsers.includes(requester)) {
      if (!examination.isRenewal) return undefined;
      // A denied cluster may be accepted again.
      if (!(await this.#mayRenew(request))) return clock.now() + askAgainAfter;
    }
    const message = examination.isRenewal ? "The agent may renew its certificate." : "The requester is trusted.";
    await approveRequest(client, request, "AutoApprovedByHubCSRApprovingController", message);
    log.info({ request: name, requester }, "signing request approved");
    return undefined;
  }

  async #mayRenew({ spec: { username, uid, groups, extra } }: SigningRequest): Promise<boolean> {
    const spec = { user: username, uid, groups, extra, resourceAttributes: renewalRight };
    const review = await this.#hub.client.create(accessReviews, {
      ...typeMeta(accessReviews),
      metadata: { name: "" },
      spec,
    });
    return review.status?.allowed === true;
  }
}
