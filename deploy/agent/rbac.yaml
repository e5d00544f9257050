apiVersion: v1
kind: Namespace
metadata:
  name: open-cluster-management-agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetsync-agent
  namespace: open-cluster-management-agent
---
# Broad on purpose: a Delivery or a ManifestWork may hold any kind, RBAC included.
# A Subscription's tenancy or service account, and a work's executor, narrow what each may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:agent
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  - nonResourceURLs: [/livez, /healthz, /version]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetsync:agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetsync:agent
subjects:
  - kind: ServiceAccount
    name: fleetsync-agent
    namespace: open-cluster-management-agent
