# The controller's own needs. Its right to write what Subscriptions declare is the broad grant, fleetsync:controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:subscription
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  - apiGroups: [apps.open-cluster-management.io]
    resources: [channels]
    verbs: [get, list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptions, subscriptions/status, subscriptions/finalizers]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptionstatuses, subscriptionreports]
    verbs: [get, list, watch, create, patch, update, delete]
  # Channels' credentials.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [hive.openshift.io]
    resources: [clusterimagesets]
    verbs: [get, list, watch, create, patch, delete]
  # To see whether a ClusterImageSet is in use.
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments, clusterpools]
    verbs: [list, watch]
  - apiGroups: [extensions.hive.openshift.io]
    resources: [agentclusterinstalls]
    verbs: [list, watch]
  # Delivery to managed clusters.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, managedclustersets, managedclustersetbindings, placements, placementdecisions]
    verbs: [list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [list, watch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, patch, delete, execute-as]
  - apiGroups: [fleetsync.io]
    resources: [deliveries, bundles]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [fleetsync.io]
    resources: [clusterinfos]
    verbs: [list, watch]
  - apiGroups: [fleetsync.io]
    resources: [verifications, verifications/status]
    verbs: [list, watch, patch, delete]
  - apiGroups: [tower.ansible.com]
    resources: [ansiblejobs]
    verbs: [get, list, watch, create, patch]
