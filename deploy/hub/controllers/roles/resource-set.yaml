apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:resource-set
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [clusterresourcesets, clusterresourcesets/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [addons.cluster.x-k8s.io]
    resources: [clusterresourcesetbindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  # What the sets deliver, and the clusters' kubeconfigs.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
