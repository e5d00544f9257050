# For `fleetsync plan` against a hub. It reads no Secret and no ManifestWork, and writes nothing.
# docs/plan.md says what a plan then leaves unchecked, and what each further right adds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:plan
rules:
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptions, channels, placementrules, subscriptionreports]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources:
      - addonplacementscores
      - managedclusters
      - managedclustersets
      - managedclustersetbindings
      - placements
      - placementdecisions
    verbs: [get, list, watch]
  # Inventories and Bundles together show what each cluster was sent, but for its secret values.
  - apiGroups: [fleetsync.io]
    resources: [subscriptionsets, inventories, bundles, deliveries, clusterinfos]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [get, list, watch]
  # The hub's Lease says which namespaces it trusts.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
