# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placements.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: Placement
    listKind: PlacementList
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Succeeded
          type: string
          jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].reason
        - name: SelectedClusters
          type: integer
          jsonPath: .status.numberOfSelectedClusters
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
                clusterSets:
                  type: array
                  items:
                    type: string
                  description: Narrows the sets bound to this namespace. Empty means all of them.
                numberOfClusters:
                  type: integer
                  minimum: 0
                  format: int32
                  description: How many clusters to select. Absent means all that match.
                predicates:
                  type: array
                  items:
                    type: object
                    properties:
                      requiredClusterSelector:
                        type: object
                        properties:
                          labelSelector:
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
                          claimSelector:
                            type: object
                            properties:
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
                          celSelector:
                            description: A cluster matches if every expression is true. A malformed one makes the placement misconfigured.
                            type: object
                            properties:
                              celExpressions:
                                type: array
                                items:
                                  type: string
                  description: A cluster must match one of these.
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                        description: Empty, with the operator Exists, matches every taint.
                      operator:
                        default: Equal
                        description: Equal or Exists.
                        type: string
                      value:
                        type: string
                        maxLength: 1024
                      effect:
                        type: string
                        enum:
                          - NoSelect
                          - PreferNoSelect
                          - NoSelectIfNew
                        description: Absent matches every effect.
                      tolerationSeconds:
                        type: integer
                        format: int64
                        description: Counted from the taint's timeAdded. Absent means for ever.
                prioritizerPolicy:
                  type: object
                  properties:
                    mode:
                      default: Additive
                      description: Additive starts from Steady and Balance; Exact from nothing.
                      type: string
                    configurations:
                      type: array
                      items:
                        type: object
                        properties:
                          scoreCoordinate:
                            type: object
                            properties:
                              type:
                                default: BuiltIn
                                type: string
                                enum:
                                  - BuiltIn
                                  - AddOn
                              builtIn:
                                description: Steady, Balance, ResourceAllocatableCPU or ResourceAllocatableMemory.
                                type: string
                              addOn:
                                type: object
                                properties:
                                  resourceName:
                                    type: string
                                  scoreName:
                                    type: string
                                required:
                                  - resourceName
                                  - scoreName
                            required:
                              - type
                          weight:
                            default: 1
                            type: integer
                            minimum: -10
                            maximum: 10
                            format: int32
                        required:
                          - scoreCoordinate
                decisionStrategy:
                  type: object
                  properties:
                    groupStrategy:
                      type: object
                      properties:
                        decisionGroups:
                          description: Each claims the selected clusters that it matches and no earlier one did.
                          type: array
                          items:
                            type: object
                            properties:
                              groupName:
                                type: string
                                pattern: ^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$
                              groupClusterSelector:
                                type: object
                                properties:
                                  labelSelector:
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
                                  claimSelector:
                                    type: object
                                    properties:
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
                            required:
                              - groupName
                              - groupClusterSelector
                        clustersPerDecisionGroup:
                          default: 100%
                          description: A count, or a percentage of all selected clusters.
                          anyOf:
                            - type: integer
                            - type: string
                          x-kubernetes-int-or-string: true
                          pattern: ^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$
                spreadPolicy:
                  type: object
                  properties:
                    spreadConstraints:
                      maxItems: 8
                      type: array
                      items:
                        type: object
                        properties:
                          topologyKey:
                            type: string
                            maxLength: 316
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                          topologyKeyType:
                            type: string
                            enum:
                              - Label
                              - Claim
                          maxSkew:
                            default: 1
                            type: integer
                            minimum: 1
                            format: int32
                          whenUnsatisfiable:
                            default: ScheduleAnyway
                            type: string
                            enum:
                              - DoNotSchedule
                              - ScheduleAnyway
                        required:
                          - topologyKey
                          - topologyKeyType
                  description: Has no effect.
                sortBy:
                  default: ClusterName
                  description: Has no effect.
                  type: string
                  enum:
                    - ClusterName
                    - Score
                scoreRateLimit:
                  default: 1m
                  description: Has no effect.
                  type: string
                  pattern: ^[0-9]+[hms]$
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
                numberOfSelectedClusters:
                  type: integer
                  format: int32
                decisionGroups:
                  type: array
                  items:
                    type: object
                    properties:
                      decisionGroupIndex:
                        type: integer
                        format: int32
                      decisionGroupName:
                        type: string
                      decisions:
                        type: array
                        items:
                          type: string
                      clusterCount:
                        default: 0
                        type: integer
                        format: int32
                lastScoreUpdateTime:
                  type: string
                  format: date-time
          required:
            - spec
          description: Selects clusters from the sets bound to its namespace. The result is in its PlacementDecisions. This definition comes from fleetsync.
