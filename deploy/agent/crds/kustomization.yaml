# Generated from src/api by `npm run generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - clusterclaims.cluster.open-cluster-management.io.yaml
  - appliedmanifestworks.work.open-cluster-management.io.yaml
  - inventories.fleetsync.io.yaml
