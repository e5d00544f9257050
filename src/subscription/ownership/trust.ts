import type { DeliverySettings } from "../../api/delivery.ts";
import type { Checkpoint } from "../../api/inventory.ts";
import { annotations, systemNamespace } from "../../api/keys.ts";
import { groupKind, type KubeObject, type ObjectRef } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Manifest } from "../../manifest/manifest.ts";

export interface TrustOptions {
  readonly trustedNamespaces: readonly string[];
  /** Cluster-scoped kinds that tenants may apply, as `Kind` or `Kind.group`. */
  readonly tenantClusterKinds: readonly string[];
  /** The account that tenants who name none must use. */
  readonly defaultServiceAccount?: string;
  /** Kinds that no Subscription deletes without an order, beside the built-in ones. */
  readonly guardedKinds?: readonly string[];
}

export const defaultTrust: TrustOptions = {
  trustedNamespaces: [systemNamespace, "open-cluster-management"],
  tenantClusterKinds: ["ClusterImageSet.hive.openshift.io"],
};

/** The flags of `fleetsync run` that bear on trust. `plan` takes them too. */
export interface TrustFlags {
  readonly trustedNamespace?: readonly string[];
  readonly tenantClusterKind?: readonly string[];
  readonly defaultServiceAccount?: string;
  readonly guardedKind?: readonly string[];
}

export function trustOf(flags: TrustFlags, otherwise = defaultTrust): TrustOptions {
  return {
    trustedNamespaces: flags.trustedNamespace ?? otherwise.trustedNamespaces,
    tenantClusterKinds: flags.tenantClusterKind ?? otherwise.tenantClusterKinds,
    defaultServiceAccount: flags.defaultServiceAccount ?? otherwise.defaultServiceAccount,
    guardedKinds: flags.guardedKind ?? otherwise.guardedKinds,
  };
}

/** What the inventory keeps of the controller's flags, so that `plan` uses the same. */
export function trustRecordOf(options: TrustOptions, namespace: string): Checkpoint["trust"] {
  const { trustedNamespaces, tenantClusterKinds, defaultServiceAccount: defaultAccount } = options;
  const trusted = trustedNamespaces.includes(namespace);
  const guarded = options.guardedKinds?.length ? { guardedKinds: [...options.guardedKinds] } : {};
  return { trusted, clusterKinds: [...tenantClusterKinds], ...(defaultAccount && { defaultAccount }), ...guarded };
}

/** The flags under which a Subscription of this namespace last synced. */
export function trustIn({ trust }: Checkpoint, namespace: string): TrustOptions {
  if (!trust) return defaultTrust;
  const { trusted, clusterKinds, defaultAccount, guardedKinds } = trust;
  return {
    trustedNamespaces: trusted ? [namespace] : [],
    tenantClusterKinds: clusterKinds,
    defaultServiceAccount: defaultAccount,
    guardedKinds,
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

const internalKinds = new Set(["Inventory", "Bundle", "Delivery", "ClusterInfo", "NotifierRecord", "Verification"]);

/** Rights as plain data, which is how an agent gets them. */
export type RightsSpec = Pick<
  DeliverySettings,
  "trusted" | "clusterKinds" | "account" | "namespaceScoped" | "guardedKinds"
>;

type Kind = { group: string; kind: string; namespaced: boolean };

/** What one Subscription may touch. It follows from the namespace and the controller's flags, and from no mark. */
export class Rights {
  readonly trusted: boolean;
  /** With an account, the API server decides in place of our own limits. */
  readonly account: string | undefined;
  readonly spec: RightsSpec;
  readonly #namespace: string;

  constructor(namespace: string, { trusted, clusterKinds, account, namespaceScoped, guardedKinds }: RightsSpec) {
    this.#namespace = namespace;
    this.spec = { trusted, clusterKinds, account, namespaceScoped, guardedKinds };
    this.trusted = trusted;
    this.account = account;
  }

  static of({ metadata }: Subscription, options: TrustOptions): Rights {
    const { namespace = "", annotations: stated = {} } = metadata;
    const trusted = options.trustedNamespaces.includes(namespace);
    return new Rights(namespace, {
      trusted,
      clusterKinds: [...options.tenantClusterKinds],
      account: stated[annotations.serviceAccount]?.trim() || (trusted ? undefined : options.defaultServiceAccount),
      namespaceScoped: stated[annotations.currentNamespaceScoped]?.toLowerCase() === "true",
      guardedKinds: options.guardedKinds?.length ? [...options.guardedKinds] : undefined,
    });
  }

  place(object: KubeObject, kind: Kind): { namespace: string } | { refusal: string } {
    const refusal = this.#refuseKind(kind);
    if (refusal) return { refusal };
    if (!kind.namespaced) return { namespace: "" };
    const staysInNamespace = this.isConfined || this.spec.namespaceScoped;
    return { namespace: (!staysInNamespace && object.metadata.namespace) || this.#namespace };
  }

  /** Whether any of these manifests would go to exactly this identity. */
  placesAt(manifests: readonly Manifest[], ref: ObjectRef): boolean {
    return manifests.some(({ object }) => {
      const placement = this.place(object, { ...ref, namespaced: ref.namespace !== "" });
      return "namespace" in placement && placement.namespace === ref.namespace;
    });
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
    if (kind.group === "fleetsync.io" && internalKinds.has(kind.kind))
      return `only fleetsync itself writes the kind ${kind.kind}; remove it`;
    if (!this.isConfined) return undefined;
    const remedy = `name an account that may apply it in the Subscription's annotation ${annotations.serviceAccount}`;
    if (privilegedGroups.has(kind.group) || privilegedKinds.has(groupKind(kind))) {
      return `${kind.kind} could grant rights, and "${this.#namespace}" is not a trusted namespace; ${remedy}`;
    }
    if (kind.namespaced || this.spec.clusterKinds.some((name) => name === kind.kind || name === groupKind(kind)))
      return undefined;
    return (
      `${kind.kind} is cluster-scoped, and "${this.#namespace}" is not a trusted namespace; ${remedy}, ` +
      "or ask an administrator for --tenant-cluster-kind or --trusted-namespace"
    );
  }
}
