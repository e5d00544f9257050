# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercurators.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ClusterCurator
    listKind: ClusterCuratorList
    plural: clustercurators
    singular: clustercurator
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Desired
          type: string
          jsonPath: .spec.desiredCuration
        - name: Job
          type: string
          jsonPath: .spec.curatorJob
        - name: Ended
          type: string
          jsonPath: .status.conditions[?(@.type=="clustercurator-job")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="clustercurator-job")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                desiredCuration:
                  type: string
                  enum:
                    - install
                    - scale
                    - upgrade
                    - destroy
                    - delete-cluster-namespace
                  description: What to do. It is removed at the end, except for upgrade.
                curatorJob:
                  type: string
                  description: The Job at work. Set by the controller.
                providerCredentialPath:
                  type: string
                  description: namespace/name of the Secret that applycloudprovider-* reads.
                inventory:
                  type: string
                  description: The Ansible inventory of every hook.
                install:
                  type: object
                  properties:
                    towerAuthSecret:
                      type: string
                      description: The Secret with Ansible's host and token. The default is toweraccess.
                    prehook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order before the cluster is touched.
                    posthook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order at the end.
                    overrideJob:
                      type: object
                      description: A Job whose containers replace this curation's steps.
                      x-kubernetes-preserve-unknown-fields: true
                    jobMonitorTimeout:
                      default: 5
                      description: Minutes for provisioning to begin, and for an import, a detachment or a scaling to end.
                      type: integer
                scale:
                  type: object
                  properties:
                    towerAuthSecret:
                      type: string
                      description: The Secret with Ansible's host and token. The default is toweraccess.
                    prehook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order before the cluster is touched.
                    posthook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order at the end.
                    overrideJob:
                      type: object
                      description: A Job whose containers replace this curation's steps.
                      x-kubernetes-preserve-unknown-fields: true
                    jobMonitorTimeout:
                      default: 5
                      description: Minutes for provisioning to begin, and for an import, a detachment or a scaling to end.
                      type: integer
                destroy:
                  type: object
                  properties:
                    towerAuthSecret:
                      type: string
                      description: The Secret with Ansible's host and token. The default is toweraccess.
                    prehook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order before the cluster is touched.
                    posthook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order at the end.
                    overrideJob:
                      type: object
                      description: A Job whose containers replace this curation's steps.
                      x-kubernetes-preserve-unknown-fields: true
                    jobMonitorTimeout:
                      default: 5
                      description: Minutes for provisioning to begin, and for an import, a detachment or a scaling to end.
                      type: integer
                upgrade:
                  type: object
                  properties:
                    towerAuthSecret:
                      type: string
                      description: The Secret with Ansible's host and token. The default is toweraccess.
                    prehook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order before the cluster is touched.
                    posthook:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of an Ansible job template or workflow template.
                          type:
                            default: Job
                            type: string
                            enum:
                              - Job
                              - Workflow
                          extra_vars:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          job_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                          skip_tags:
                            description: Comma-separated. Not for workflows.
                            type: string
                        required:
                          - name
                      description: Run in order at the end.
                    overrideJob:
                      type: object
                      description: A Job whose containers replace this curation's steps.
                      x-kubernetes-preserve-unknown-fields: true
                    desiredUpdate:
                      type: string
                      description: The OpenShift version to reach.
                    intermediateUpdate:
                      type: string
                      description: A version of the minor in between, for an upgrade in two hops.
                    channel:
                      type: string
                    upstream:
                      type: string
                      description: The update service. Not for hosted clusters.
                    monitorTimeout:
                      default: 120
                      description: Minutes for each hop.
                      type: integer
                    upgradeType:
                      type: string
                      enum:
                        - ControlPlane
                        - NodePools
                        - ""
                      description: For hosted clusters. Empty means both.
                    nodePoolNames:
                      type: array
                      items:
                        type: string
                      description: For hosted clusters. Empty means all.
                  x-kubernetes-validations:
                    - rule: "!has(self.intermediateUpdate) || (has(self.desiredUpdate) && self.desiredUpdate != '')"
                      message: intermediateUpdate needs desiredUpdate
                    - rule: "!(has(oldSelf.intermediateUpdate) && oldSelf.intermediateUpdate != '') || (has(self.intermediateUpdate) && self.intermediateUpdate == oldSelf.intermediateUpdate && has(self.desiredUpdate) && self.desiredUpdate == oldSelf.desiredUpdate)"
                      message: the versions of an upgrade in two hops cannot be changed; remove spec.upgrade, then add it again
                    - rule: "!has(self.intermediateUpdate) || has(oldSelf.intermediateUpdate) || oldSelf.?desiredUpdate.orValue('') == ''"
                      message: intermediateUpdate cannot be added beside an existing desiredUpdate; remove spec.upgrade, then add it again
            operation:
              type: object
              properties:
                retryPosthook:
                  description: Runs those hooks again.
                  type: string
                  enum:
                    - installPosthook
                    - upgradePosthook
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      lastTransitionTime:
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
          description: Installs, upgrades, scales or destroys the cluster of the same name, with hooks around it. This definition comes from fleetsync.
