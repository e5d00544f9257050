# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersets.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedClusterSet
    listKind: ManagedClusterSetList
    plural: managedclustersets
    singular: managedclusterset
    shortNames:
      - mclset
      - mclsets
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Empty
          type: string
          jsonPath: .status.conditions[?(@.type=="ClusterSetEmpty")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
              default:
                clusterSelector:
                  selectorType: ExclusiveClusterSetLabel
              type: object
              properties:
                clusterSelector:
                  default:
                    selectorType: ExclusiveClusterSetLabel
                  type: object
                  properties:
                    selectorType:
                      default: ExclusiveClusterSetLabel
                      description: With ExclusiveClusterSetLabel, the members are the clusters whose set label holds this set's name.
                      type: string
                      enum:
                        - ExclusiveClusterSetLabel
                        - LabelSelector
                    labelSelector:
                      description: For LabelSelector. Empty matches all; absent matches none.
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
                  required:
                    - selectorType
                managedNamespaces:
                  description: Accepted and ignored.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    required:
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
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
          description: A group of managed clusters, which a binding opens to a namespace. This definition comes from fleetsync.
