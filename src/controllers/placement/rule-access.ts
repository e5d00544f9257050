import { accessReviews } from "../../api/builtin.ts";
import { typeMeta } from "../../api/object.ts";
import type { PlacementRule } from "../../api/placement/placement-rule.ts";
import { misconfigured } from "../../api/placement/predicates.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { nameOf } from "./scheduler/candidate.ts";

/** A PlacementRule that names its author may pick only the clusters which that user may get. */

export interface Identity {
  readonly user: string;
  readonly groups: string[];
}

const userAnnotation = "open-cluster-management.io/user-identity";
const groupsAnnotation = "open-cluster-management.io/user-group";

export function identityOf({ metadata }: PlacementRule): Identity | undefined {
  const decode = (annotation: string): string => {
    const text = metadata.annotations?.[annotation]?.trim() ?? "";
    const bytes = Buffer.from(text, "base64");
    if (bytes.toString("base64") !== text) throw misconfigured(`the annotation ${annotation}`, "it must be base64");
    return bytes.toString();
  };
  const user = decode(userAnnotation);
  return user ? { user, groups: decode(groupsAnnotation).split(",").filter(Boolean) } : undefined;
}

/** One user's rights, each reviewed once. A failed review throws, so it is never taken for a denial. */
export class UserRights {
  readonly #client: KubeClient;
  readonly #identity: Identity;
  readonly #answers = new Map<string | undefined, boolean>();

  constructor(client: KubeClient, identity: Identity) {
    this.#client = client;
    this.#identity = identity;
  }

  async readable(clusters: readonly ManagedCluster[]): Promise<ManagedCluster[]> {
    await this.#review(undefined);
    if (this.#answers.get(undefined)) return [...clusters];
    await forEachConcurrently(clusters, 8, (cluster) => this.#review(nameOf(cluster)));
    return clusters.filter((cluster) => this.#answers.get(nameOf(cluster)));
  }

  /** Without a name, it asks about all clusters. */
  async #review(name: string | undefined): Promise<void> {
    if (this.#answers.has(name)) return;
    const resourceAttributes = { group: managedClusters.group, resource: managedClusters.plural, verb: "get", name };
    const review = {
      ...typeMeta(accessReviews),
      metadata: { name: "" },
      spec: { ...this.#identity, resourceAttributes },
    };
    const { status } = await this.#client.create(accessReviews, review);
    this.#answers.set(name, status?.allowed === true);
  }
}
