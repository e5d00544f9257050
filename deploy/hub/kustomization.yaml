# A whole hub. docs/install.md shows the overlay that names the image.
# To remove it, run `fleetsync uninstall`: deleting these CRDs would delete what managed clusters run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - ../install
  - controllers
