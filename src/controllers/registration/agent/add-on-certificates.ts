import { isDeepStrictEqual } from "node:util";
import { clientSigner, type Secret, secrets } from "../../../api/builtin.ts";
import type { ConditionUpdate } from "../../../api/conditions.ts";
import { fullName } from "../../../api/object.ts";
import {
  addOnNamespace,
  type ManagedClusterAddOn,
  managedClusterAddOns,
} from "../../../api/placement/managed-cluster-add-on.ts";
import { defaultAddOnSubject } from "../../../api/registration/identity.ts";
import { clusterLabels } from "../../../api/registration/keys.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ControlLoop, earliest } from "../../../kube/control-loop.ts";
import { hasStatus } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { conflictRetry, reportStatus } from "../status.ts";
import { CertificateRequester, type CertificateSpec } from "./certificate-requester.ts";
import { hubKubeconfig } from "./hub-kubeconfig.ts";
import type { HubConnection } from "./session.ts";
import { certificateSecret, renewalTime, rotated, rotationFailed, storedCertificate } from "./stored-certificate.ts";

export interface AddOnCertificate extends CertificateSpec {
  readonly addOn: string;
  readonly secret: { readonly namespace: string; readonly name: string };
}

/** One for each signer that the add-on registers with. Both API versions' fields are read, as conversion may lag. */
export function certificatesOf(addOn: ManagedClusterAddOn, clusterName: string): AddOnCertificate[] {
  const { name } = addOn.metadata;
  const fallback = defaultAddOnSubject(clusterName, name);
  const certificates = (addOn.status?.registrations ?? []).map(
    ({ signerName: stated, subject, customSigner, kubeClient }) => {
      const signerName = stated ?? customSigner?.signerName ?? clientSigner;
      const { user, groups } = subject ?? customSigner?.subject ?? kubeClient?.subject ?? {};
      const units = subject?.organizationUnit ?? customSigner?.subject?.organizationUnits;
      const secretName =
        signerName === clientSigner
          ? `${name}-hub-kubeconfig`
          : `${name}-${signerName.replaceAll("/", "-")}-client-cert`;
      return {
        clusterName,
        addOn: name,
        signerName,
        subject: { user: user || fallback.user, groups: groups?.length ? groups : fallback.groups, units },
        secret: { namespace: addOnNamespace(addOn), name: secretName },
      };
    },
  );
  return [...new Map(certificates.map((certificate) => [certificate.secret.name, certificate])).values()];
}

/** The status fields that tell the add-on's manager how its kube client authenticates. Empty when they are already set. */
function driverChanges(addOn: ManagedClusterAddOn, certificates: readonly AddOnCertificate[]): object {
  const { kubeClientDriver, registrations = [] } = addOn.status ?? {};
  if (kubeClientDriver === "csr" || !certificates.some(({ signerName }) => signerName === clientSigner)) return {};
  // If the v1beta1 field kept another driver, the hub's conversion would copy it back.
  const corrected = registrations.map((item) =>
    item.kubeClient?.driver ? { ...item, kubeClient: { ...item.kubeClient, driver: "csr" } } : item,
  );
  return { kubeClientDriver: "csr", ...(!isDeepStrictEqual(corrected, registrations) && { registrations: corrected }) };
}

const namespacePoll = 2000;

/** Keeps a Secret with a current certificate for each registration of each add-on. The add-on's manager approves them. */
export class AddOnCertificates {
  readonly #spoke: Cluster;
  readonly #connection: HubConnection;
  readonly #clusterName: string;
  readonly #addOns: Informer<ManagedClusterAddOn>;
  readonly #secrets: Informer<Secret>;
  /** By add-on, then by Secret. */
  readonly #requesters = new Map<string, Map<string, CertificateRequester>>();
  readonly #loop: ControlLoop;
  readonly #jitter = Math.random();

  constructor(spoke: Cluster, connection: HubConnection, clusterName: string) {
    this.#spoke = spoke;
    this.#connection = connection;
    this.#clusterName = clusterName;
    const options = { concurrency: 2, conflictRetry };
    this.#loop = new ControlLoop(spoke, "add-on-certificates", (name) => this.#reconcile(name), options);
    this.#addOns = this.#loop.watch(managedClusterAddOns, (before, after) => [(after ?? before)?.metadata.name ?? ""], {
      cluster: connection.hub,
      namespace: clusterName,
      optional: true,
      replay: true,
    });
    this.#secrets = this.#loop.watch(secrets, (before, after) => [addOnOf((after ?? before) as Secret)], {
      labelSelector: `${clusterLabels.addOnCertificate}=${clusterName}`,
      optional: true,
    });
    void this.#loop.start();
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    for (const requesters of this.#requesters.values()) for (const requester of requesters.values()) requester.reset();
  }

  async #reconcile(name: string): Promise<number | undefined> {
    await Promise.all([this.#addOns.ready(), this.#secrets.ready()]);
    const addOn = this.#addOns.get({ namespace: this.#clusterName, name });
    const certificates = addOn ? certificatesOf(addOn, this.#clusterName) : [];
    const requesters = await this.#keepOnly(
      name,
      certificates.map(({ secret }) => fullName(secret)),
    );
    if (!addOn) return undefined;

    // This comes first, as a manager may wait for it before it approves anything.
    const { hub } = this.#connection;
    const fields = driverChanges(addOn, certificates);
    const declared = await reportStatus(hub, managedClusterAddOns, addOn, { fields, mustExist: true });
    const results = [];
    for (const wanted of certificates)
      results.push(await this.#keep(wanted, requesters.get(fullName(wanted.secret)) as CertificateRequester));
    const conditions = results.flatMap(({ condition }) => condition ?? []);
    const isSettled = conditions.length === results.length;
    const condition = conditions.find(({ status }) => status === "False") ?? (isSettled ? conditions[0] : undefined);
    if (condition)
      await reportStatus(hub, managedClusterAddOns, declared, { conditions: [condition], mustExist: true });
    return earliest(...results.map(({ nextAt }) => nextAt));
  }

  /** Drops the add-on's other Secrets and requests, and gives a requester for each of these. */
  async #keepOnly(name: string, keys: readonly string[]): Promise<Map<string, CertificateRequester>> {
    const earlier = this.#requesters.get(name) ?? new Map<string, CertificateRequester>();
    for (const [key, requester] of earlier) if (!keys.includes(key)) requester.reset();
    const requesters = new Map(
      keys.map((key) => [key, earlier.get(key) ?? new CertificateRequester(() => this.#loop.add(name))]),
    );
    if (keys.length > 0) this.#requesters.set(name, requesters);
    else this.#requesters.delete(name);

    for (const secret of this.#secrets.items()) {
      const { metadata } = secret;
      if (addOnOf(secret) !== name || keys.includes(fullName(metadata))) continue;
      await this.#spoke.client.delete(secrets, metadata, { uid: metadata.uid });
    }
    return requesters;
  }

  async #keep(
    wanted: AddOnCertificate,
    requester: CertificateRequester,
  ): Promise<{ condition?: ConditionUpdate; nextAt?: number }> {
    const { client, clock } = this.#spoke;
    const { hub } = this.#connection;
    const endpoint = wanted.signerName === clientSigner ? this.#connection.endpoint : undefined;
    const stored = storedCertificate(this.#secrets.get(wanted.secret));
    const dueAt =
      stored && isDeepStrictEqual(stored.endpoint, endpoint) ? renewalTime(stored, wanted.subject, this.#jitter) : 0;
    if (stored && dueAt > clock.now()) {
      requester.reset();
      return { condition: rotated(stored), nextAt: dueAt };
    }

    const progress = await requester.advance(hub, wanted);
    if (progress.state === "pending") return {};
    if (progress.state === "paused")
      return { condition: progress.message ? rotationFailed(progress.message) : undefined, nextAt: progress.until };

    const { certificate } = progress;
    const labels = { [clusterLabels.addOnCertificate]: this.#clusterName, [clusterLabels.addOnName]: wanted.addOn };
    const secret = certificateSecret(
      { ...wanted.secret, labels },
      certificate,
      endpoint ? { kubeconfig: hubKubeconfig(endpoint) } : {},
    );
    try {
      this.#secrets.assume(await client.apply(secrets, secret));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      const message = `the certificate is issued, and waits for the namespace ${wanted.secret.namespace}`;
      return { condition: rotationFailed(message), nextAt: clock.now() + namespacePoll };
    }
    requester.stored(clock.now(), renewalTime(certificate, wanted.subject, this.#jitter));
    return { condition: rotated(certificate), nextAt: clock.now() };
  }
}

function addOnOf({ metadata }: Secret): string {
  return metadata.labels?.[clusterLabels.addOnName] ?? "";
}
