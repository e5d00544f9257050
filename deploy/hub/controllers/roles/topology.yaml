apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:hub:topology
  labels:
    fleetsync.io/aggregate-to-hub: "true"
rules:
  # Add the groups of any provider that keeps its kinds elsewhere.
  - apiGroups:
      - cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
    resources: ["*"]
    verbs: [get, list, watch, create, patch, update, delete]
  # To see whether Cluster API's own topology controller is at work.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list, watch]
