import type { KeyPair } from "../../../api/x509.ts";
import { Cluster } from "../../../kube/cluster.ts";
import type { ClusterAccess } from "../../../kube/kubeconfig.ts";
import type { HubEndpoint } from "./hub-kubeconfig.ts";
import type { RegistrationSettings } from "./settings.ts";
import { ClusterStatusReporter } from "./status-reporter.ts";

export interface HubConnection {
  /** The hub, as this cluster's own certificate may see it. */
  readonly hub: Cluster;
  readonly endpoint: HubEndpoint;
  readonly agentId: string;
}

/** Starts the agent's other controllers that use the hub, and returns a way to stop them. */
export type StartControllers = (connection: HubConnection) => () => Promise<void>;

/**
 * The agent's connection to one hub under one identity, and the controllers on it. Rotating the certificate does not
 * restart them.
 */
export class Session implements HubConnection {
  readonly hub: Cluster;
  readonly endpoint: HubEndpoint;
  readonly agentId: string;
  readonly reporter: ClusterStatusReporter;
  certificate: KeyPair;
  readonly #stopControllers: () => Promise<void>;

  constructor(
    spoke: Cluster,
    settings: RegistrationSettings,
    identity: { endpoint: HubEndpoint; agentId: string; certificate: KeyPair },
    hooks: { startControllers: StartControllers; onDenied: () => void },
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
    this.reporter = new ClusterStatusReporter(spoke, this.hub, settings, hooks.onDenied);
    this.#stopControllers = hooks.startControllers(this);
  }

  async stop(): Promise<void> {
    const stopped = Promise.all([this.reporter.stop(), this.#stopControllers()]);
    // Closing at once ends the requests that wait on a silent hub.
    await Promise.all([stopped, this.hub.close()]);
  }
}
