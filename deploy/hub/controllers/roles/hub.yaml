# The sum of the controllers' roles. Label a ClusterRole as they are labelled to add to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        fleetsync.io/aggregate-to-hub: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetsync:hub
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetsync:hub
subjects:
  - kind: ServiceAccount
    name: fleetsync
    namespace: fleetsync-system
---
# What every controller needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:common
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [fleetsync.io]
    resources: [inventories]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# Leader election, and the ConfigMap through which replicas pass webhooks on.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetsync:replicas
  namespace: fleetsync-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fleetsync:replicas
  namespace: fleetsync-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fleetsync:replicas
subjects:
  - kind: ServiceAccount
    name: fleetsync
    namespace: fleetsync-system
