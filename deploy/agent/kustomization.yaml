# The agent of one managed cluster. docs/clusters.md shows the overlay that names the cluster and the image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds
  - rbac.yaml
  - deployment.yaml
