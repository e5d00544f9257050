import type { KeyPair } from "../../../api/x509.ts";
import { Cluster } from "../../../kube/cluster.ts";
import type { ClusterAccess } from "../../../kube/kubeconfig.ts";
import type { Endpoint } from "./hub-kubeconfig.ts";
import { Reporter } from "./reporter.ts";
import type { RegistrationSettings } from "./settings.ts";

export interface Membership {
  /** The hub, as this cluster's own certificate may see it. */
  readonly hub: Cluster;
  readonly endpoint: Endpoint;
  readonly agentId: string;
}

/** Starts whatever else works with the hub, and gives a way to stop it. */
export type StartDuties = (membership: Membership) => () => Promise<void>;

/** The agent's dealings with one hub under one identity. A new certificate does not interrupt them. */
export class Session implements Membership {
  readonly hub: Cluster;
  readonly endpoint: Endpoint;
  readonly agentId: string;
  readonly reporter: Reporter;
  certificate: KeyPair;
  readonly #stopDuties: () => Promise<void>;

  constructor(
    spoke: Cluster,
    settings: RegistrationSettings,
    identity: { endpoint: Endpoint; agentId: string; certificate: KeyPair },
    hooks: { startDuties: StartDuties; onDenied: () => void },
  ) {
    this.endpoint = identity.endpoint;
    this.agentId = identity.agentId;
    this.certificate = identity.certificate;
    const current = (): KeyPair => this.certificate;
    const access: ClusterAccess = {
      cluster: { ...this.endpoint, skipTLSVerify: false },
      namespace: settings.clusterName,
      // The connection reads its user again every few seconds, and whenever the hub refuses it.
      get user() {
        return { name: settings.clusterName, certData: btoa(current().cert), keyData: btoa(current().key) };
      },
    };
    this.hub = new Cluster(access, spoke.log, spoke.clock, spoke.metrics);
    this.reporter = new Reporter(spoke, this.hub, settings, hooks.onDenied);
    this.#stopDuties = hooks.startDuties(this);
  }

  async stop(): Promise<void> {
    const stopped = Promise.all([this.reporter.stop(), this.#stopDuties()]);
    // Closing at once ends the requests that wait on a silent hub.
    await Promise.all([stopped, this.hub.close()]);
  }
}
