# Generated from src/api by `npm run generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - channels.apps.open-cluster-management.io.yaml
  - subscriptions.apps.open-cluster-management.io.yaml
  - subscriptionstatuses.apps.open-cluster-management.io.yaml
  - inventories.fleetsync.io.yaml
  - clusterimagesets.hive.openshift.io.yaml
  - applications.app.k8s.io.yaml
  - manifestworks.work.open-cluster-management.io.yaml
