# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersupgrades.cluster.open-cluster-management-extension.io
spec:
  group: cluster.open-cluster-management-extension.io
  names:
    kind: ManagedClustersUpgrade
    listKind: ManagedClustersUpgradeList
    plural: managedclustersupgrades
    singular: managedclustersupgrade
    shortNames:
      - mcu
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Version
          type: string
          jsonPath: .spec.clusterVersion.version
        - name: In Progress
          type: string
          jsonPath: .status.conditions[?(@.type=="InProgress")].status
        - name: Complete
          type: string
          jsonPath: .status.conditions[?(@.type=="Complete")].status
        - name: Failed
          type: string
          jsonPath: .status.conditions[?(@.type=="Failed")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="InProgress")].message
          priority: 1
      subresources:
        status: {}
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
                clusters:
                  description: By name, or by the label `name`. If there are any, the selector is ignored.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                    required:
                      - name
                clusterSelector:
                  description: Absent selects none, and {} all.
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                          values:
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                  x-kubernetes-map-type: atomic
                clusterVersion:
                  type: object
                  properties:
                    version:
                      type: string
                      description: OpenShift's or, for Cluster API clusters, Kubernetes'.
                    channel:
                      type: string
                    upstream:
                      type: string
                    image:
                      type: string
                  required:
                    - version
                ocpOperators:
                  type: object
                  properties:
                    approveAllUpgrades:
                      default: false
                      type: boolean
                    include:
                      description: OLM Subscriptions. If there are any, only these are upgraded.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                        required:
                          - name
                          - namespace
                    exclude:
                      description: OLM Subscriptions that are never upgraded.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                        required:
                          - name
                          - namespace
                upgradeStrategy:
                  type: object
                  properties:
                    canaryClusters:
                      description: These go first, and all must succeed before any other starts.
                      type: object
                      properties:
                        clusters:
                          description: By name, or by the label `name`. If there are any, the selector is ignored.
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                            required:
                              - name
                        clusterSelector:
                          description: Absent selects none, and {} all.
                          type: object
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    type: array
                                    items:
                                      type: string
                                required:
                                  - key
                                  - operator
                          x-kubernetes-map-type: atomic
                    maxConcurrency:
                      default: 10
                      type: integer
                    clusterUpgradeTimeout:
                      default: 3h
                      type: string
                    operatorsUpgradeTimeout:
                      default: 20m
                      type: string
            status:
              type: object
              properties:
                release:
                  type: string
                  description: The version that a stream has reached.
                clusters:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      clusterID:
                        type: string
                      clusterUpgradeStatus:
                        type: object
                        properties:
                          state:
                            type: string
                            description: One of NotStart, Blocked, Initialized, Partial, Completed, Failed.
                          verified:
                            default: false
                            type: boolean
                          message:
                            type: string
                      operatorsStatus:
                        type: object
                        properties:
                          upgradeApproveState:
                            type: string
                            description: One of NotStart, Blocked, Initialized, Partial, Completed, Failed.
                          message:
                            type: string
                      failing:
                        description: The cluster reports a failure in the phase under way, and may yet recover.
                        type: boolean
                      stage:
                        type: string
                      deadline:
                        description: When the phase under way fails.
                        type: string
                        format: date-time
                    required:
                      - name
                      - clusterID
                canaryClusters:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      clusterID:
                        type: string
                      clusterUpgradeStatus:
                        type: object
                        properties:
                          state:
                            type: string
                            description: One of NotStart, Blocked, Initialized, Partial, Completed, Failed.
                          verified:
                            default: false
                            type: boolean
                          message:
                            type: string
                      operatorsStatus:
                        type: object
                        properties:
                          upgradeApproveState:
                            type: string
                            description: One of NotStart, Blocked, Initialized, Partial, Completed, Failed.
                          message:
                            type: string
                      failing:
                        description: The cluster reports a failure in the phase under way, and may yet recover.
                        type: boolean
                      stage:
                        type: string
                      deadline:
                        description: When the phase under way fails.
                        type: string
                        format: date-time
                    required:
                      - name
                      - clusterID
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
          description: An upgrade of OpenShift, of its operators or of both, on any clusters of this hub. This definition comes from fleetsync.
