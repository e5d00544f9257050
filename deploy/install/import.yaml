# RBAC cannot limit what a signing request asks for. This keeps an import's token to its own cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: imports.fleetsync.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: ["*"]
        resources: [certificatesigningrequests]
        operations: [CREATE]
  matchConditions:
    - name: by-an-import
      expression: request.userInfo.username.startsWith('system:serviceaccount:fleetsync-system:import-')
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:fleetsync-system:import-'
          + variables.labels[?'open-cluster-management.io/cluster-name'].orValue('')
        && !('open-cluster-management.io/addon-name' in variables.labels)
        && object.spec.signerName == 'kubernetes.io/kube-apiserver-client'
      reason: Forbidden
      message: this token may ask only for the client certificate of its own cluster's agent
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: imports.fleetsync.io
spec:
  policyName: imports.fleetsync.io
  validationActions: [Deny]
