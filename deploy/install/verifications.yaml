# A Verification reads a cluster with a Subscription's rights, so the right to create one must not be enough for all.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: verifications.fleetsync.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fleetsync.io]
        apiVersions: ["*"]
        resources: [verifications]
        operations: [CREATE, UPDATE]
  variables:
    - name: parts
      expression: object.spec.subscription.split('/')
  validations:
    - expression: oldObject == null || object.spec == oldObject.spec
      message: a Verification's spec cannot change
    - expression: >-
        oldObject != null || (size(variables.parts) == 2 &&
        authorizer.group('apps.open-cluster-management.io').resource('subscriptions')
        .namespace(variables.parts[0]).name(variables.parts[1]).check('verify').allowed())
      reason: Forbidden
      message: a Verification needs the verb verify on its Subscription, as in the role fleetsync:plan:verify
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: verifications.fleetsync.io
spec:
  policyName: verifications.fleetsync.io
  validationActions: [Deny]
