apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:placement
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, managedclustersetbindings, placements, addonplacementscores]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets, placementdecisions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources:
      - managedclustersets/status
      - managedclustersetbindings/status
      - placements/status
      - placements/finalizers
      - placementdecisions/status
    verbs: [patch, update]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [get, list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules/status, placementrules/finalizers]
    verbs: [patch, update]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
