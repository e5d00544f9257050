import { randomInt } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { clientSigner, type Secret, secrets } from "../../../api/builtin.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import { agentSubject } from "../../../api/registration/identity.ts";
import { hubSecretName } from "../../../api/registration/keys.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import type { KeyPair } from "../../../api/x509.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ControlLoop } from "../../../kube/control-loop.ts";
import { hasStatus } from "../../../kube/errors.ts";
import type { Informer } from "../../../kube/informer.ts";
import { Bootstrap, type BootstrapConfig } from "./bootstrap.ts";
import { CertificateRequester, type CertificateSpec } from "./certificate-requester.ts";
import { type HubEndpoint, hubKubeconfig } from "./hub-kubeconfig.ts";
import { Session, type StartControllers } from "./session.ts";
import type { RegistrationSettings } from "./settings.ts";
import {
  certificateSecret,
  renewalTime,
  rotated,
  rotationFailed,
  type StoredCertificate,
  secretText,
  storedCertificate,
} from "./stored-certificate.ts";

/** A check reads one file and makes no request. */
const checkInterval = 10_000;
const onlyKey = "certificate";

export interface AgentReadiness {
  /** The hub has accepted the cluster, and the agent has lately renewed its lease there. */
  readonly ready: boolean;
  readonly message: string;
}

/** Gets the agent a certificate, keeps it in a Secret, renews it, and runs a session with it. */
export class RegistrationAgent {
  readonly #spoke: Cluster;
  readonly #settings: RegistrationSettings;
  readonly #startControllers: StartControllers;
  readonly #secret: Informer<Secret>;
  readonly #bootstrap: Bootstrap;
  readonly #requester = new CertificateRequester(() => this.#wake());
  readonly #loop: ControlLoop;
  readonly #jitter = Math.random();
  #agentId = "";
  #session: Session | undefined;
  #wasDenied = false;
  /**
   * Whether the ManagedCluster existed at start-up. It is checked only once, so that a running agent never undoes a
   * deletion.
   */
  #clusterOnHub: "unchecked" | "present" | "absent" = "unchecked";
  #hasExplainedRefusal = false;
  /** Why the agent has no valid certificate. */
  #notReadyMessage: string | undefined = "starting";

  constructor(spoke: Cluster, settings: RegistrationSettings, startControllers: StartControllers) {
    this.#spoke = spoke;
    this.#settings = settings;
    this.#startControllers = startControllers;
    this.#bootstrap = new Bootstrap(spoke, settings);
    this.#loop = new ControlLoop(spoke, "registrar", (_key, signal) => this.#reconcile(signal), {
      concurrency: 1,
      backoff: { first: 250, longest: checkInterval },
      conflictRetry: "backoff",
    });
    this.#secret = this.#loop.watch(secrets, () => [onlyKey], {
      namespace: settings.namespace,
      fieldSelector: `metadata.name=${hubSecretName}`,
      optional: true,
    });
    void this.#loop.start();
    this.#wake();
  }

  get readiness(): AgentReadiness {
    if (this.#notReadyMessage) return { ready: false, message: this.#notReadyMessage };
    const reporter = this.#session?.reporter;
    if (reporter?.isInContact) return { ready: true, message: "ok" };
    const message = reporter?.isAccepted
      ? "the lease on the hub has not been renewed lately"
      : "the hub is unreachable, or has not accepted this cluster";
    return { ready: false, message };
  }

  async stop(): Promise<void> {
    await Promise.all([this.#loop.stop(), this.#bootstrap.close(), this.#endSession()]);
    this.#requester.reset();
    await this.#bootstrap.close();
  }

  #wake(): void {
    this.#loop.add(onlyKey);
  }

  async #reconcile(signal: AbortSignal): Promise<number> {
    const { clock } = this.#spoke;
    await this.#secret.ready();
    const secret = this.#secret.get({ namespace: this.#settings.namespace, name: hubSecretName });
    const storedId = secretText(secret, "agent-name");
    this.#agentId = this.#settings.agentId || storedId || this.#agentId || randomId();
    // Stored ahead of the certificate, so that a restart while waiting for approval keeps it.
    if (!secret) await this.#store();

    const config = this.#bootstrap.read();
    const certificate = this.#ownCertificate(storedCertificate(secret), config);
    const session = await this.#ensureSession(certificate, signal);
    let nextAt: number | undefined;
    if (session && certificate && certificate.notAfter > clock.now() && !(await this.#mustRejoin(session, config))) {
      this.#notReadyMessage = undefined;
      await this.#bootstrap.close();
      const isLabelled =
        storedId === this.#agentId && secretText(secret, "cluster-name") === this.#settings.clusterName;
      if (!isLabelled) await this.#store(certificate, session.endpoint);
      nextAt = await this.#renew(session, certificate);
    } else {
      nextAt = await this.#join(config).catch((error: unknown) => {
        this.#notReadyMessage = messageOf(error);
        throw error;
      });
    }
    return Math.min(nextAt ?? Number.POSITIVE_INFINITY, clock.now() + checkInterval);
  }

  /** The stored certificate, expired or not, if it is this agent's for this hub. */
  #ownCertificate(
    stored: StoredCertificate | undefined,
    config: BootstrapConfig | Problem,
  ): StoredCertificate | undefined {
    if (!stored?.endpoint || stored.subject.user !== this.#wanted().subject.user) return undefined;
    return config instanceof Problem || isDeepStrictEqual(config.endpoint, stored.endpoint) ? stored : undefined;
  }

  /** A session outlives its certificate's expiry, because repairing drift needs no hub. */
  async #ensureSession(certificate: StoredCertificate | undefined, signal: AbortSignal): Promise<Session | undefined> {
    const endpoint = certificate?.endpoint;
    const isSame = isDeepStrictEqual([endpoint, this.#agentId], [this.#session?.endpoint, this.#session?.agentId]);
    // The hub checks rights only when a watch opens, so a denied agent must let go of those it has.
    if (!isSame || this.#wasDenied) await this.#endSession();
    signal.throwIfAborted();
    if (!endpoint) return undefined;

    const onDenied = (): void => {
      this.#spoke.log.warn("the hub has denied this cluster; what is applied stays");
      this.#wasDenied = true;
      this.#wake();
    };
    const identity = { endpoint, agentId: this.#agentId, certificate };
    this.#session ??= new Session(this.#spoke, this.#settings, identity, {
      startControllers: this.#startControllers,
      onDenied,
    });
    this.#session.certificate = certificate;
    return this.#session;
  }

  /** A certificate outlives its ManagedCluster, and only the bootstrap kubeconfig may create another. */
  async #mustRejoin({ hub, reporter }: Session, config: BootstrapConfig | Problem): Promise<boolean> {
    if (reporter.isAccepted) this.#clusterOnHub = "present";
    if (this.#clusterOnHub !== "unchecked") return this.#clusterOnHub === "absent";
    const target = { name: this.#settings.clusterName };
    this.#notReadyMessage = undefined;
    try {
      if (await hub.client.get(managedClusters, target)) this.#clusterOnHub = "present";
    } catch (error) {
      if (!hasStatus(error, 403)) return false;
    }
    if (this.#clusterOnHub === "present") return false;
    try {
      if (config instanceof Problem) throw config;
      const { client } = await this.#bootstrap.connect(config);
      this.#clusterOnHub = (await client.get(managedClusters, target)) ? "present" : "absent";
    } catch (error) {
      const remedy = "to rejoin, replace the bootstrap kubeconfig with a new one from: fleetsync clusters token";
      if (!this.#hasExplainedRefusal)
        hub.log.warn({ cause: messageOf(error) }, `the hub has deleted this cluster, or not accepted it; ${remedy}`);
      this.#hasExplainedRefusal = true;
    }
    return this.#clusterOnHub === "absent";
  }

  async #endSession(): Promise<void> {
    const session = this.#session;
    this.#session = undefined;
    this.#wasDenied = false;
    await session?.stop();
  }

  async #join(config: BootstrapConfig | Problem): Promise<number | undefined> {
    if (config instanceof Problem) throw config;
    const hub = await this.#bootstrap.connect(config);
    const progress = await this.#requester.advance(hub, this.#wanted(), () =>
      this.#bootstrap.ensureManagedCluster(hub),
    );
    if (progress.state === "issued") {
      const nextAt = await this.#adopt(progress.certificate, config.endpoint);
      // Its watches have been refused for a while, and would be slow to try again.
      if (this.#clusterOnHub === "absent") await this.#endSession();
      this.#clusterOnHub = "present";
      return nextAt;
    }
    if (progress.state === "paused") {
      this.#notReadyMessage = progress.message ?? "about to ask for a certificate";
      return progress.until;
    }
    const waiting = `waiting for approval of ${progress.request}; on the hub, run: fleetsync clusters accept ${this.#settings.clusterName}`;
    if (waiting !== this.#notReadyMessage) this.#spoke.log.info(waiting);
    this.#notReadyMessage = waiting;
    return undefined;
  }

  async #renew({ hub, endpoint, reporter }: Session, certificate: StoredCertificate): Promise<number | undefined> {
    const dueAt = renewalTime(certificate, this.#wanted().subject, this.#jitter);
    if (dueAt > hub.clock.now()) {
      this.#requester.reset();
      return dueAt;
    }
    try {
      const progress = await this.#requester.advance(hub, this.#wanted());
      if (progress.state === "pending") return certificate.notAfter;
      if (progress.state === "paused") {
        if (progress.message) reporter.reportRotation(rotationFailed(progress.message));
        return progress.until;
      }
      const nextAt = await this.#adopt(progress.certificate, endpoint);
      reporter.reportRotation(rotated(progress.certificate));
      return nextAt;
    } catch (error) {
      reporter.reportRotation(rotationFailed(messageOf(error)));
      throw error;
    }
  }

  async #adopt(certificate: Omit<StoredCertificate, "endpoint">, endpoint: HubEndpoint): Promise<number> {
    const { clock, log } = this.#spoke;
    await this.#store(certificate, endpoint);
    this.#requester.stored(clock.now(), renewalTime(certificate, this.#wanted().subject, this.#jitter));
    log.info({ user: certificate.subject.user, expires: new Date(certificate.notAfter) }, "certificate stored");
    return clock.now();
  }

  async #store(certificate?: KeyPair, endpoint?: HubEndpoint): Promise<void> {
    const { namespace, clusterName } = this.#settings;
    const others = {
      "cluster-name": clusterName,
      "agent-name": this.#agentId,
      ...(endpoint && { kubeconfig: hubKubeconfig(endpoint) }),
    };
    const secret = certificateSecret({ namespace, name: hubSecretName }, certificate, others);
    const { client } = this.#spoke;
    // Without a certificate the Secret is only created, so that a stale cache can never overwrite a stored certificate.
    this.#secret.assume(await (certificate ? client.apply(secrets, secret) : client.create(secrets, secret)));
  }

  #wanted(): CertificateSpec {
    const { clusterName, expirationSeconds } = this.#settings;
    return {
      clusterName,
      subject: agentSubject(clusterName, this.#agentId),
      signerName: clientSigner,
      expirationSeconds,
    };
  }
}

function randomId(): string {
  return Array.from({ length: 5 }, () => randomInt(36).toString(36)).join("");
}
