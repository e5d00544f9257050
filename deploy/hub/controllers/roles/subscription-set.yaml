apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:subscription-set
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [fleetsync.io]
    resources: [subscriptionsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [fleetsync.io]
    resources: [subscriptionsets/status]
    verbs: [patch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptions]
    verbs: [get, list, watch, create, patch, delete]
  # To tell a user's deletion of a set from that of its namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
