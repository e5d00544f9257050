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
  # What clusters run and are offered, the releases of a stream, its stages, and the window of its Subscription.
  - apiGroups: [fleetsync.io]
    resources: [clusterinfos]
    verbs: [get, list, watch]
  - apiGroups: [hive.openshift.io]
    resources: [clusterimagesets]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements, placementdecisions]
    verbs: [get, list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptions]
    verbs: [get, list, watch]
  # Hosted and Cluster API clusters are upgraded through their objects on the hub.
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses, machinedeployments, machinepools]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
