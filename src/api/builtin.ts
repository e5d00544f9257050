import type { KubeObject, Resource, ResourceOf } from "./object.ts";

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface ResourceQuota extends KubeObject {
  spec?: { hard?: Record<string, string | number>; scopes?: string[]; scopeSelector?: object };
  status?: { used?: Record<string, string> };
}

export interface CustomResourceDefinition extends KubeObject {
  spec: { group: string; scope: string; names: { kind: string; plural: string }; [field: string]: unknown };
}

export interface SigningRequest extends KubeObject {
  spec: {
    request: string;
    signerName: string;
    usages?: string[];
    expirationSeconds?: number;
    /** The requester, as the API server recorded it. */
    username?: string;
    uid?: string;
    groups?: string[];
    extra?: Record<string, string[]>;
  };
  status?: {
    certificate?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
  };
}

export interface Lease extends KubeObject {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean };
  status?: { capacity?: Record<string, string>; allocatable?: Record<string, string> };
}

export interface AccessReview extends KubeObject {
  status?: { allowed?: boolean };
}

function resource(group: string, kind: string, namespaced: boolean): Resource {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export const namespaces: ResourceOf<KubeObject> = resource("", "Namespace", false);
export const secrets: ResourceOf<Secret> = resource("", "Secret", true);
export const configMaps: ResourceOf<ConfigMap> = resource("", "ConfigMap", true);
export const persistentVolumeClaims: ResourceOf<KubeObject> = resource("", "PersistentVolumeClaim", true);
export const horizontalPodAutoscalers: ResourceOf<KubeObject> = resource(
  "autoscaling",
  "HorizontalPodAutoscaler",
  true,
);
export const pods: ResourceOf<KubeObject> = resource("", "Pod", true);
export const deployments: ResourceOf<KubeObject> = resource("apps", "Deployment", true);
export const resourceQuotas: ResourceOf<ResourceQuota> = resource("", "ResourceQuota", true);
export const apiServices: ResourceOf<KubeObject & { spec?: { service?: object | null } }> = resource(
  "apiregistration.k8s.io",
  "APIService",
  false,
);
export const events: ResourceOf<KubeObject> = resource("", "Event", true);

export const customResourceDefinitions: ResourceOf<CustomResourceDefinition> = resource(
  "apiextensions.k8s.io",
  "CustomResourceDefinition",
  false,
);

export const rbacGroup = "rbac.authorization.k8s.io";

export const signingRequests: ResourceOf<SigningRequest> = resource(
  "certificates.k8s.io",
  "CertificateSigningRequest",
  false,
);
export const leases: ResourceOf<Lease> = resource("coordination.k8s.io", "Lease", true);
export const nodes: ResourceOf<Node> = resource("", "Node", false);
export const serviceAccounts: ResourceOf<KubeObject> = resource("", "ServiceAccount", true);
export const accessReviews: ResourceOf<AccessReview> = resource("authorization.k8s.io", "SubjectAccessReview", false);
export const clusterRoles: ResourceOf<KubeObject> = resource(rbacGroup, "ClusterRole", false);
export const clusterRoleBindings: ResourceOf<KubeObject> = resource(rbacGroup, "ClusterRoleBinding", false);
export const roleBindings: ResourceOf<KubeObject> = resource(rbacGroup, "RoleBinding", true);

export const clientSigner = "kubernetes.io/kube-apiserver-client";

/** Neither approved nor refused. */
export function isPending({ status }: SigningRequest): boolean {
  return !status?.conditions?.some(({ type }) => ["Approved", "Denied", "Failed"].includes(type));
}
