apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:notifier
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [fleetsync.io]
    resources: [notifiers]
    verbs: [list, watch]
  - apiGroups: [fleetsync.io]
    resources: [notifiers/status]
    verbs: [patch]
  - apiGroups: [fleetsync.io]
    resources: [notifierrecords]
    verbs: [list, create, update]
  # Receivers' URLs and tokens.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  # What it reports on.
  - apiGroups: [apps.open-cluster-management.io]
    resources: [channels, subscriptions, subscriptionstatuses]
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, clustercurators]
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management-extension.io]
    resources: [managedclustersupgrades]
    verbs: [list, watch]
