# RBAC cannot limit the name of an object that is being created. This keeps an agent to the one ClusterInfo that is read.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clusterinfos.fleetsync.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fleetsync.io]
        apiVersions: ["*"]
        resources: [clusterinfos]
        operations: [CREATE]
  validations:
    - expression: object.metadata.name == request.namespace
      message: a ClusterInfo must have the name of its cluster, which is also that of its namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clusterinfos.fleetsync.io
spec:
  policyName: clusterinfos.fleetsync.io
  validationActions: [Deny]
