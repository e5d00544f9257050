# For `fleetsync plan --verify`, beside fleetsync:plan. Its holder can read, as diffs, the objects that a Subscription
# could adopt on its clusters. It must never include verifications/status, where the hub states the rights to use.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetsync:plan:verify
rules:
  - apiGroups: [fleetsync.io]
    resources: [verifications]
    verbs: [create, get, delete]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [subscriptions]
    verbs: [verify]
