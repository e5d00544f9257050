# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementrules.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    kind: PlacementRule
    listKind: PlacementRuleList
    plural: placementrules
    singular: placementrule
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Replicas
          type: integer
          jsonPath: .spec.clusterReplicas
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
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                    required:
                      - name
                  description: Clusters by name. Beats clusterSelector.
                clusterSelector:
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
                clusterConditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                  description: A cluster that reports one of these conditions with another status is left out.
                clusterReplicas:
                  type: integer
                  minimum: 0
                  format: int32
                  description: How many clusters to select. Absent means all that match.
                resourceHint:
                  type: object
                  properties:
                    type:
                      type: string
                      description: cpu or memory.
                    order:
                      type: string
                      description: desc or asc.
                  description: Prefer clusters by what they can allocate.
                schedulerName:
                  type: string
                  description: Any name but default or mcm leaves status.decisions to that scheduler.
                policies:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      fieldPath:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      resourceVersion:
                        type: string
                      uid:
                        type: string
                    x-kubernetes-map-type: atomic
                  description: Accepted and ignored.
            status:
              type: object
              properties:
                decisions:
                  type: array
                  items:
                    type: object
                    properties:
                      clusterName:
                        type: string
                      clusterNamespace:
                        type: string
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
          required:
            - spec
          description: "The forerunner of Placement: selects clusters by name, label and condition. This definition comes from fleetsync."
