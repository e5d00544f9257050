# A binding opens a set's clusters to a namespace, so making one takes a right on the set itself.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetsync-cluster-set-bindings
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        resources: [managedclustersetbindings]
        operations: [CREATE, UPDATE]
  variables:
    - name: set
      expression: "has(object.spec) && has(object.spec.clusterSet) ? object.spec.clusterSet : ''"
  validations:
    # Names never change, so this also keeps an update from pointing a binding at another set.
    - expression: object.metadata.name == variables.set
      message: a ManagedClusterSetBinding must have the same name as the ManagedClusterSet in its spec.clusterSet
    - expression: >-
        request.operation != 'CREATE' ||
        authorizer.group('cluster.open-cluster-management.io').resource('managedclustersets')
        .subresource('bind').name(variables.set).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'user "' + request.userInfo.username + '" is not allowed to bind cluster set "' + variables.set +
        '"; that takes create on managedclustersets/bind'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetsync-cluster-set-bindings
spec:
  policyName: fleetsync-cluster-set-bindings
  validationActions: [Deny]
