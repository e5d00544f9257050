apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: managedclusters.fleetsync.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        resources: [managedclusters]
        operations: [CREATE, UPDATE]
  variables:
    - name: isNew
      expression: oldObject == null
    - name: name
      expression: object.metadata.name
    - name: accepted
      expression: object.?spec.?hubAcceptsClient.orValue(false)
    - name: wasAccepted
      expression: "!variables.isNew && oldObject.?spec.?hubAcceptsClient.orValue(false)"
    - name: setLabel
      expression: object.metadata.?labels[?'cluster.open-cluster-management.io/clusterset'].orValue('')
    - name: oldSetLabel
      expression: >-
        variables.isNew ? variables.setLabel
        : oldObject.metadata.?labels[?'cluster.open-cluster-management.io/clusterset'].orValue('')
    # The hub puts a cluster that names no set into `default`.
    - name: sets
      expression: "[variables.oldSetLabel, variables.setLabel].map(s, s == '' ? 'default' : s)"
    - name: oldTaints
      expression: "variables.isNew ? [] : oldObject.?spec.?taints.orValue([])"
    - name: isAgent
      expression: >-
        !variables.isNew && request.userInfo.?groups.orValue([]).exists(g,
          g == 'system:open-cluster-management:' + variables.name || g == 'open-cluster-management:' + variables.name)
  validations:
    - expression: "!variables.isNew || variables.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')"
      message: metadata.name must be valid as a namespace; use at most 63 lower-case letters, digits and inner dashes
    - expression: >-
        !variables.isNew || !(variables.name in
          ['work', 'registration', 'managed-clusters', 'kube-system', 'kube-node-lease',
          'open-cluster-management', 'open-cluster-management-hub', 'fleetsync-system'])
      message: metadata.name is reserved; choose another
    - expression: >-
        object.?spec.?managedClusterClientConfigs.orValue([]).all(c,
          isURL(c.url) && url(c.url).getScheme() == 'https' && url(c.url).getHostname() != '')
      message: every url in spec.managedClusterClientConfigs must be an https:// URL
    - expression: >-
        !variables.isAgent || (
          variables.accepted == variables.wasAccepted
          && object.?spec.?leaseDurationSeconds.orValue(0) == oldObject.?spec.?leaseDurationSeconds.orValue(0)
          && object.?spec.?taints.orValue([]) == variables.oldTaints
          && object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
          && object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
          && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
          && [object, oldObject].all(o, o.metadata.?annotations.orValue({}).all(k,
            k.startsWith('agent.open-cluster-management.io/')
            || object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])))
      reason: Forbidden
      message: >-
        an agent may change only spec.managedClusterClientConfigs and agent.open-cluster-management.io annotations;
        ask the hub's administrator
    - expression: >-
        !variables.accepted || variables.wasAccepted
        || authorizer.group('register.open-cluster-management.io').resource('managedclusters').subresource('accept')
          .name(variables.name).check('update').allowed()
      reason: Forbidden
      message: >-
        setting spec.hubAcceptsClient needs the right to update managedclusters/accept
        in the group register.open-cluster-management.io
    - expression: >-
        (!variables.isNew && variables.sets[0] == variables.sets[1])
        || variables.sets.all(s, authorizer.group('cluster.open-cluster-management.io').resource('managedclustersets')
          .subresource('join').name(s).check('create').allowed())
      reason: Forbidden
      messageExpression: >-
        'this needs the right to create managedclustersets/join for the set '
        + (variables.isNew ? '' : variables.sets[0] + ' and the set ') + variables.sets[1]
    # Where OCM runs the hub, its webhook has set the time by now, so only clusters that our hub keeps are checked.
    - expression: >-
        variables.isNew || request.options.?fieldManager.orValue('') == 'fleetsync-registration'
        || !oldObject.metadata.?managedFields.orValue([]).exists(f, f.?manager.orValue('') == 'fleetsync-registration')
        || object.?spec.?taints.orValue([]).all(t, !has(t.timeAdded) || t.timeAdded == null
          || variables.oldTaints.exists(o, o.key == t.key && has(o.timeAdded) && o.timeAdded == t.timeAdded))
      message: the hub sets timeAdded in spec.taints; leave it out, or as it is
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: managedclusters.fleetsync.io
spec:
  policyName: managedclusters.fleetsync.io
  validationActions: [Deny]
