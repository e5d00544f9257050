apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:addon
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons]
    verbs: [get, list, watch, patch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons/status, clustermanagementaddons/status, clustermanagementaddons/finalizers]
    verbs: [patch, update]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements, placementdecisions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
