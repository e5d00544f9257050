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

/** The agent's other controllers that use the hub. */
export interface SessionControllers {
  /** Whether the hub can send this cluster Deliveries. Undefined while that is not known. */
  readsDeliveries(): Promise<boolean | undefined>;
  stop(): Promise<void>;
}

export type StartControllers = (connection: HubConnection) => SessionControllers;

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
  readonly #controllers: SessionControllers;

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
    this.#controllers = hooks.startControllers(this);
    const { readsDeliveries } = this.#controllers;
    this.reporter = new ClusterStatusReporter(spoke, this.hub, settings, { onDenied: hooks.onDenied, readsDeliveries });
  }

  async stop(): Promise<void> {
    const stopped = Promise.all([this.reporter.stop(), this.#controllers.stop()]);
    // Closing at once ends the requests that wait on a silent hub.
    await Promise.all([stopped, this.hub.close()]);
  }
}
