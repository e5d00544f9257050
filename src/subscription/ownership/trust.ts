import type { Checkpoint } from "../../api/inventory.ts";
import { annotations, systemNamespace } from "../../api/keys.ts";
import { groupKind, type KubeObject, type ObjectRef } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";

export interface TrustOptions {
  readonly trustedNamespaces: readonly string[];
  /** Cluster-scoped kinds that tenants may apply, as `Kind` or `Kind.group`. */
  readonly tenantClusterKinds: readonly string[];
  /** The account that tenants who name none must use. */
  readonly defaultServiceAccount?: string;
}

export const defaultTrust: TrustOptions = {
  trustedNamespaces: [systemNamespace, "open-cluster-management"],
  tenantClusterKinds: ["ClusterImageSet.hive.openshift.io"],
};

/** The flags under which a Subscription of this namespace last synced. */
export function trustIn({ trust }: Checkpoint, namespace: string): TrustOptions {
  if (!trust) return defaultTrust;
  const { trusted, clusterKinds, defaultAccount } = trust;
  return {
    trustedNamespaces: trusted ? [namespace] : [],
    tenantClusterKinds: clusterKinds,
    defaultServiceAccount: defaultAccount,
  };
}

/** Through these, a tenant could have us, or another controller, use rights that the tenant lacks. */
const privilegedGroups = new Set([
  "rbac.authorization.k8s.io",
  "authorization.openshift.io",
  "policy.open-cluster-management.io",
  "work.open-cluster-management.io",
]);
const privilegedKinds = new Set([
  "ManagedClusterSetBinding.cluster.open-cluster-management.io",
  "PlacementDecision.cluster.open-cluster-management.io",
  "ClusterCurator.cluster.open-cluster-management.io",
  "ManagedClustersUpgrade.cluster.open-cluster-management-extension.io",
]);

type Kind = { group: string; kind: string; namespaced: boolean };

/** What one Subscription may touch. It follows from the namespace and the controller's flags, and from no mark. */
export class Rights {
  readonly trusted: boolean;
  /** With an account, the API server decides in place of our own limits. */
  readonly account: string | undefined;
  /** What these rights took from the controller's flags. It is stored, so that `plan` uses the same. */
  readonly flags: NonNullable<Checkpoint["trust"]>;
  readonly #namespace: string;
  readonly #clusterKinds: readonly string[];
  readonly #staysInNamespace: boolean;

  constructor({ metadata }: Subscription, options: TrustOptions) {
    const stated = metadata.annotations ?? {};
    this.#namespace = metadata.namespace ?? "";
    this.#clusterKinds = options.tenantClusterKinds;
    this.trusted = options.trustedNamespaces.includes(this.#namespace);
    this.account =
      stated[annotations.serviceAccount]?.trim() || (this.trusted ? undefined : options.defaultServiceAccount);
    const { defaultServiceAccount: defaultAccount } = options;
    this.flags = {
      trusted: this.trusted,
      clusterKinds: [...this.#clusterKinds],
      ...(defaultAccount && { defaultAccount }),
    };
    this.#staysInNamespace = this.isConfined || stated[annotations.currentNamespaceScoped]?.toLowerCase() === "true";
  }

  place(object: KubeObject, kind: Kind): { namespace: string } | { refusal: string } {
    const refusal = this.#refuseKind(kind);
    if (refusal) return { refusal };
    if (!kind.namespaced) return { namespace: "" };
    return { namespace: (!this.#staysInNamespace && object.metadata.namespace) || this.#namespace };
  }

  /** Rights can shrink after an object was applied, as when the account is taken off the Subscription. */
  refuseDeletion(ref: ObjectRef): string | undefined {
    if (this.isConfined && ref.namespace && ref.namespace !== this.#namespace)
      return "it is outside this Subscription's namespace";
    return this.#refuseKind({ ...ref, namespaced: ref.namespace !== "" });
  }

  get isConfined(): boolean {
    return !this.trusted && !this.account;
  }

  #refuseKind(kind: Kind): string | undefined {
    if (kind.group === "fleetsync.io" && kind.kind === "Inventory")
      return "only fleetsync itself writes inventories; remove it";
    if (!this.isConfined) return undefined;
    const remedy = `name an account that may apply it in the Subscription's annotation ${annotations.serviceAccount}`;
    if (privilegedGroups.has(kind.group) || privilegedKinds.has(groupKind(kind))) {
      return `${kind.kind} could grant rights, and "${this.#namespace}" is not a trusted namespace; ${remedy}`;
    }
    if (kind.namespaced || this.#clusterKinds.some((name) => name === kind.kind || name === groupKind(kind)))
      return undefined;
    return (
      `${kind.kind} is cluster-scoped, and "${this.#namespace}" is not a trusted namespace; ${remedy}, ` +
      "or ask an administrator for --tenant-cluster-kind or --trusted-namespace"
    );
  }
}
