# The hub without its CRDs. Where OCM's or Hive's are installed, apply this after `fleetsync install`, which keeps them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - roles/hub.yaml
  - roles/subscription.yaml
  - roles/subscription-set.yaml
  - roles/registration.yaml
  - roles/placement.yaml
  - roles/addon.yaml
  - roles/upgrade.yaml
  - roles/curator.yaml
  - roles/import.yaml
  - roles/notifier.yaml
  - roles/topology.yaml
  - roles/resource-set.yaml
  - deployment.yaml
  - service.yaml
configurations:
  - image-fields.yaml
