# The agent of one managed cluster. docs/clusters.md shows the overlay that names the cluster and the image.
# To remove it, run `fleetsync uninstall --agent`: deleting these CRDs would delete what the hub has sent.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds
  - rbac.yaml
  - deployment.yaml
