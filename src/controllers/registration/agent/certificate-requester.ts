import { type SigningRequest, signingRequests } from "../../../api/builtin.ts";
import { digestOf } from "../../../api/json.ts";
import { type ObjectMeta, typeMeta } from "../../../api/object.ts";
import type { CertificateSubject } from "../../../api/registration/identity.ts";
import { requestSelector } from "../../../api/registration/join-request.ts";
import { clusterLabels } from "../../../api/registration/keys.ts";
import { type CertificateFacts, createRequest, inspectKeyPair, type KeyPair } from "../../../api/x509.ts";
import { backoffDelay } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { pendingRequests } from "../../../kube/signing-requests.ts";
import type { SharedWatch } from "../../../kube/watches.ts";

export interface CertificateSpec {
  readonly clusterName: string;
  readonly addOn?: string;
  readonly subject: CertificateSubject;
  readonly signerName: string;
  readonly expirationSeconds?: number;
}

export type RequestProgress =
  | { readonly state: "issued"; readonly certificate: KeyPair & CertificateFacts }
  | { readonly state: "pending"; readonly request: string }
  /** `message` is absent when the pause is not due to a failure. */
  | { readonly state: "paused"; readonly message?: string; readonly until: number };

interface PendingRequest {
  readonly name: string;
  /** Kept in memory alone until it has a certificate. */
  readonly key: string;
  hub: Cluster;
  watch: SharedWatch<SigningRequest>;
  /** When it was first seen approved. */
  approvedAt?: number;
  isOverdue?: boolean;
}

const mostPending = 10;
const signedWithin = 30_000;
const refusalBackoff = { first: 60_000, longest: 3_600_000 };
/** A wrong clock or an expiring authority makes a new certificate due at once, which must not become a loop. */
const minRenewalInterval = 60_000;

/** Requests certificates from the hub, one at a time. `wake` is called when the open request changes. */
export class CertificateRequester {
  readonly #wake: () => void;
  #specDigest = "";
  #open: PendingRequest | undefined;
  #pause: (RequestProgress & { state: "paused" }) | undefined;
  #refusals = 0;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** Gives the same certificate until `stored` is called, so a failure to store it costs no second approval. */
  async advance(hub: Cluster, wanted: CertificateSpec, beforeAsking?: () => Promise<void>): Promise<RequestProgress> {
    const specDigest = digestOf([hub.client.connection.server, wanted]);
    if (specDigest !== this.#specDigest) this.reset();
    this.#specDigest = specDigest;
    if (this.#pause && this.#pause.until > hub.clock.now()) return this.#pause;

    if (!this.#open) {
      await beforeAsking?.();
      const waiting = (await pendingRequests(hub.client, requestSelector(wanted.clusterName, wanted.addOn))).length;
      if (waiting >= mostPending) {
        const message = `${waiting} signing requests are pending already; deny or delete them on the hub`;
        return this.#pauseFor(hub, refusalBackoff.first, message);
      }
      this.#open = await this.#ask(hub, wanted);
    }
    return this.#check(hub, this.#open);
  }

  stored(now: number, renewAt: number): void {
    this.reset();
    if (renewAt <= now) this.#pause = { state: "paused", until: now + minRenewalInterval };
  }

  reset(): void {
    this.#close();
    this.#pause = undefined;
    this.#refusals = 0;
  }

  async #ask(
    hub: Cluster,
    { clusterName, addOn, subject, signerName, expirationSeconds }: CertificateSpec,
  ): Promise<PendingRequest> {
    const { request, key } = await createRequest(subject, addOn && `${addOn}.addon.open-cluster-management.io`);
    const metadata: ObjectMeta & { generateName: string } = {
      name: "",
      generateName: addOn ? `addon-${clusterName}-${addOn}-` : `${clusterName}-`,
      labels: { [clusterLabels.clusterName]: clusterName, ...(addOn && { [clusterLabels.addOnName]: addOn }) },
    };
    const usages = ["digital signature", "key encipherment", "client auth"];
    const spec = { request: btoa(request), signerName, usages, expirationSeconds };
    const { name } = (await hub.client.create(signingRequests, { ...typeMeta(signingRequests), metadata, spec }))
      .metadata;
    hub.log.info({ request: name, user: subject.user }, "signing request created");
    return { name, key, hub, watch: this.#watch(hub, name) };
  }

  async #check(hub: Cluster, open: PendingRequest): Promise<RequestProgress> {
    const { name, key } = open;
    if (open.hub !== hub) {
      open.watch.release();
      Object.assign(open, { hub, watch: this.#watch(hub, name) });
    }
    await open.watch.informer.ready();
    const request = open.watch.informer.get(name);
    if (!request) return this.#pauseFor(hub, 1000);

    const refusal = request.status?.conditions?.find(({ type }) => type === "Denied" || type === "Failed");
    if (refusal) {
      const verb = refusal.type === "Denied" ? "was denied" : "failed";
      return this.#refused(
        hub,
        `the signing request ${name} ${verb}: ${refusal.message || refusal.reason || "no reason given"}`,
      );
    }
    if (!request.status?.certificate) {
      if (!request.status?.conditions?.some(({ type }) => type === "Approved"))
        return { state: "pending", request: name };
      return this.#awaitSigner(open, request.spec.signerName);
    }
    const pair = { cert: Buffer.from(request.status.certificate, "base64").toString(), key };
    const facts = inspectKeyPair(pair);
    if (!facts) return this.#refused(hub, `the certificate issued for ${name} does not fit its key`);
    return { state: "issued", certificate: { ...pair, ...facts } };
  }

  /** The request stays open, for another would need approval again and fare no better. */
  #awaitSigner(open: PendingRequest, signerName: string): RequestProgress {
    const now = open.hub.clock.now();
    open.approvedAt ??= now;
    if (now < open.approvedAt + signedWithin) return { state: "paused", until: open.approvedAt + signedWithin };
    const message =
      `the signing request ${open.name} is approved, but the hub has not signed it; the hub needs a signer for ` +
      `${signerName}. Amazon EKS signs no client certificates, so it cannot be a hub for agents`;
    if (!open.isOverdue) open.hub.log.warn(message);
    open.isOverdue = true;
    return { state: "paused", message, until: now + refusalBackoff.longest };
  }

  #watch(hub: Cluster, name: string): SharedWatch<SigningRequest> {
    const watch = hub.watches.open(signingRequests, { fieldSelector: `metadata.name=${name}` });
    watch.informer.listen(this.#wake);
    return watch;
  }

  #refused(hub: Cluster, message: string): RequestProgress {
    return this.#pauseFor(hub, backoffDelay(refusalBackoff, ++this.#refusals), message);
  }

  #pauseFor({ clock, log }: Cluster, delay: number, message?: string): RequestProgress {
    this.#close();
    if (message) log.warn({ retryInMs: delay }, message);
    this.#pause = { state: "paused", message, until: clock.now() + delay };
    return this.#pause;
  }

  #close(): void {
    this.#open?.watch.release();
    this.#open = undefined;
  }
}
