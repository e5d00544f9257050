apiVersion: v1
kind: Namespace
metadata:
  name: fleetsync-system
  labels:
    app.kubernetes.io/name: fleetsync
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetsync
  namespace: fleetsync-system
---
# The one broad grant. A trusted Subscription may declare any kind, RBAC included, and the API server
# lets no one grant rights that they lack. docs/trust.md says how tenants are kept from borrowing it,
# and docs/install.md how to run on the controllers' own roles without it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:controller
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetsync:controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetsync:controller
subjects:
  - kind: ServiceAccount
    name: fleetsync
    namespace: fleetsync-system
---
# Bind this in a namespace to let its users sync into it. It is not aggregated into `admin`,
# so that an administrator chooses who becomes a tenant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:subscriber
rules:
  - apiGroups: [apps.open-cluster-management.io]
    resources: [channels, subscriptions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [fleetsync.io]
    resources: [subscriptionsets, notifiers]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptionstatuses]
    verbs: [get, list, watch]
