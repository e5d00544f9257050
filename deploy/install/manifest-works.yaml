# The size limit and repeated manifests are beyond what CEL can check here. The agent refuses those.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fleetsync-manifest-works
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [work.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [manifestworks]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.?spec != oldObject.?spec
  variables:
    - name: manifests
      expression: object.?spec.?workload.?manifests.orValue([])
    - name: account
      expression: object.?spec.?executor.?subject.?serviceAccount
    - name: earlierAccount
      expression: "oldObject == null ? optional.none() : oldObject.?spec.?executor.?subject.?serviceAccount"
    - name: executeAs
      expression: >-
        authorizer.group('work.open-cluster-management.io').resource('manifestworks').namespace(request.namespace)
  validations:
    - expression: size(variables.manifests) > 0
      message: spec.workload.manifests must hold at least one manifest; delete the work to remove its objects
    - expression: >-
        variables.manifests.all(m, m.?metadata.?name.orValue('') != '' && m.?metadata.?generateName.orValue('') == '')
      message: every manifest needs metadata.name, and may not have metadata.generateName
    - expression: >-
        !variables.account.hasValue() || variables.account == variables.earlierAccount ||
        variables.executeAs
          .name('system:serviceaccount:' + variables.account.value()['namespace'] + ':' + variables.account.value().name)
          .check('execute-as').allowed()
      reason: Forbidden
      message: >-
        setting spec.executor needs the verb execute-as on manifestworks in this namespace,
        for the name system:serviceaccount:NAMESPACE:NAME
    # Without an executor a work has all the agent's rights, so taking one away is the largest change of all.
    - expression: >-
        variables.account.hasValue() || !variables.earlierAccount.hasValue() ||
        variables.executeAs.check('execute-as').allowed()
      reason: Forbidden
      message: removing spec.executor needs the verb execute-as on all manifestworks in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fleetsync-manifest-works
spec:
  policyName: fleetsync-manifest-works
  validationActions: [Deny]
