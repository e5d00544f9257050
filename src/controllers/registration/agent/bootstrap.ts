import { isDeepStrictEqual } from "node:util";
import { typeMeta } from "../../../api/object.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import { Cluster } from "../../../kube/cluster.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { type ClusterAccess, loadClusterAccess } from "../../../kube/kubeconfig.ts";
import { endpointOf, type HubEndpoint } from "./hub-kubeconfig.ts";
import type { RegistrationSettings } from "./settings.ts";

export interface BootstrapConfig {
  readonly access: ClusterAccess;
  readonly endpoint: HubEndpoint;
}

/** The hub as the bootstrap kubeconfig sees it. It is connected only while the agent lacks a certificate. */
export class Bootstrap {
  readonly #spoke: Cluster;
  readonly #settings: RegistrationSettings;
  #connected: { access: ClusterAccess; hub: Cluster } | undefined;

  constructor(spoke: Cluster, settings: RegistrationSettings) {
    this.#spoke = spoke;
    this.#settings = settings;
  }

  /** Returns a problem rather than throw it, since an agent with a certificate can do without the file. */
  read(): BootstrapConfig | Problem {
    const kubeconfig = this.#settings.bootstrapKubeconfig;
    try {
      const access = loadClusterAccess({ kubeconfig });
      const endpoint = endpointOf(access);
      if (endpoint.server.startsWith("https:") && (endpoint.caData || !access.cluster.skipTLSVerify))
        return { access, endpoint };
      const message = `${kubeconfig} does not let the agent verify the hub; give an https server and its certificate-authority-data`;
      return new Problem("InvalidKubeconfig", message);
    } catch (error) {
      return asProblem(error, "InvalidKubeconfig");
    }
  }

  async connect({ access }: BootstrapConfig): Promise<Cluster> {
    if (!isDeepStrictEqual(access, this.#connected?.access)) await this.close();
    const verified = { ...access, cluster: { ...access.cluster, skipTLSVerify: false } };
    this.#connected ??= { access, hub: new Cluster(verified, this.#spoke.log, this.#spoke.clock) };
    return this.#connected.hub;
  }

  /** Creates the ManagedCluster, unaccepted, unless someone has declared it already. */
  async ensureManagedCluster({ client }: Cluster): Promise<void> {
    const { clusterName: name, annotations, clientConfigs } = this.#settings;
    try {
      if (await client.get(managedClusters, { name })) return;
      const spec = {
        hubAcceptsClient: false,
        managedClusterClientConfigs: clientConfigs?.length ? [...clientConfigs] : undefined,
      };
      await client.create(managedClusters, { ...typeMeta(managedClusters), metadata: { name, annotations }, spec });
    } catch (error) {
      if (hasStatus(error, 401)) {
        throw new Problem(
          "Unauthorized",
          "the hub refused the bootstrap kubeconfig; replace it with a new one from: fleetsync clusters token",
        );
      }
      if (hasStatus(error, 404))
        throw new Problem("NotInstalled", "the hub does not serve ManagedClusters; run there: fleetsync install");
      if (!hasStatus(error, 409)) throw error;
    }
  }

  async close(): Promise<void> {
    const hub = this.#connected?.hub;
    this.#connected = undefined;
    await hub?.close();
  }
}
