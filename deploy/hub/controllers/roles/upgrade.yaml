apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:upgrade
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [cluster.open-cluster-management-extension.io]
    resources: [managedclustersupgrades]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.open-cluster-management-extension.io]
    resources: [managedclustersupgrades/status]
    verbs: [patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, patch, delete]
