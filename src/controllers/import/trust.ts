import { annotations } from "../../api/keys.ts";
import { type KubeObject, parseFullName, refKey } from "../../api/object.ts";
import { importAnnotations, isTiedTo } from "../../api/provisioning/import.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { Inventory } from "../../apply/inventory/inventory.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ImportSource } from "./sources.ts";

/**
 * Whoever supplies the kubeconfig becomes the cluster, and gets all that is sent to it. Anyone can give an object a
 * cluster's name, so only the ManagedCluster, which tenants cannot write, says whose object counts.
 */
export class ImportTrust {
  readonly #client: KubeClient;
  readonly #trustedNamespaces: readonly string[];

  constructor(client: KubeClient, trustedNamespaces: readonly string[]) {
    this.#client = client;
    this.#trustedNamespaces = trustedNamespaces;
  }

  async allowsSource(cluster: ManagedCluster, source: ImportSource): Promise<boolean> {
    if (!isTiedTo(cluster, source)) return false;
    if (cluster.metadata.annotations?.[importAnnotations.from] !== undefined) return true;
    if (source.namespace === cluster.metadata.name) return this.#allowsAuthor(cluster, source.subscription);
    // The annotation could be a copy. The inventory is out of tenants' reach.
    const inventory = await Inventory.load(this.#client, {
      kind: "Subscription",
      ...parseFullName(source.subscription ?? ""),
    });
    return inventory.get(refKey(source)) !== undefined;
  }

  allowsSecret(cluster: ManagedCluster, secret: KubeObject): boolean {
    const isNamed = cluster.metadata.annotations?.[importAnnotations.from] !== undefined;
    return isNamed || this.#allowsAuthor(cluster, subscriptionOf(secret));
  }

  /** A tenant's namespace may happen to have a cluster's name. */
  #allowsAuthor(cluster: ManagedCluster, subscription: string | undefined): boolean {
    if (!subscription || subscription === subscriptionOf(cluster)) return true;
    return this.#trustedNamespaces.includes(parseFullName(subscription).namespace);
  }
}

function subscriptionOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[annotations.hostingSubscription];
}
