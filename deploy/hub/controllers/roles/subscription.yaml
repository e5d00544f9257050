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
    resources: [subscriptionstatuses]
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
