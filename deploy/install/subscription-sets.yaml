# The hub makes a set's Subscriptions with its own rights, so whoever writes a set must be able to make them too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetsync-subscription-sets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fleetsync.io]
        apiVersions: ["*"]
        resources: [subscriptionsets]
        operations: [CREATE, UPDATE]
  matchConditions:
    # The garbage collector edits finalizers and owners.
    - name: changes-settings
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        has(object.metadata.annotations) != has(oldObject.metadata.annotations) ||
        (has(object.metadata.annotations) && object.metadata.annotations != oldObject.metadata.annotations)
  validations:
    - expression: >-
        authorizer.group('apps.open-cluster-management.io').resource('subscriptions')
        .namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'user "' + request.userInfo.username + '" may not create Subscriptions in this namespace, which a ' +
        'SubscriptionSet would do; bind the ClusterRole fleetsync:subscriber'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetsync-subscription-sets
spec:
  policyName: fleetsync-subscription-sets
  validationActions: [Deny]
