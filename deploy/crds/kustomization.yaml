# Generated from src/api by `npm run generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - channels.apps.open-cluster-management.io.yaml
  - subscriptionsets.fleetsync.io.yaml
  - subscriptions.apps.open-cluster-management.io.yaml
  - subscriptionstatuses.apps.open-cluster-management.io.yaml
  - subscriptionreports.apps.open-cluster-management.io.yaml
  - inventories.fleetsync.io.yaml
  - clusterinfos.fleetsync.io.yaml
  - bundles.fleetsync.io.yaml
  - deliveries.fleetsync.io.yaml
  - clusterimagesets.hive.openshift.io.yaml
  - applications.app.k8s.io.yaml
  - managedclusters.cluster.open-cluster-management.io.yaml
  - managedclustersets.cluster.open-cluster-management.io.yaml
  - managedclustersetbindings.cluster.open-cluster-management.io.yaml
  - placements.cluster.open-cluster-management.io.yaml
  - placementdecisions.cluster.open-cluster-management.io.yaml
  - addonplacementscores.cluster.open-cluster-management.io.yaml
  - placementrules.apps.open-cluster-management.io.yaml
  - managedclusteraddons.addon.open-cluster-management.io.yaml
  - clustermanagementaddons.addon.open-cluster-management.io.yaml
  - manifestworks.work.open-cluster-management.io.yaml
  - managedclustersupgrades.cluster.open-cluster-management-extension.io.yaml
  - clustercurators.cluster.open-cluster-management.io.yaml
