# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusters.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedCluster
    listKind: ManagedClusterList
    plural: managedclusters
    singular: managedcluster
    shortNames:
      - mcl
      - mcls
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Hub Accepted
          type: boolean
          jsonPath: .spec.hubAcceptsClient
        - name: Managed Cluster URLs
          type: string
          jsonPath: .spec.managedClusterClientConfigs[*].url
        - name: Joined
          type: string
          jsonPath: .status.conditions[?(@.type=="ManagedClusterJoined")].status
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="ManagedClusterConditionAvailable")].status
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
              type: object
              properties:
                hubAcceptsClient:
                  type: boolean
                  description: Gives the cluster a namespace on the hub, and its agent access.
                leaseDurationSeconds:
                  default: 60
                  description: How often the agent renews its lease. After five missed renewals the cluster is unreachable.
                  type: integer
                  format: int32
                managedClusterClientConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      url:
                        type: string
                      caBundle:
                        type: string
                        format: byte
                    required:
                      - url
                  description: Addresses of the cluster's API server, for others to use. The hub never calls them.
                taints:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      value:
                        type: string
                        maxLength: 1024
                      effect:
                        type: string
                        enum:
                          - NoSelect
                          - PreferNoSelect
                          - NoSelectIfNew
                      timeAdded:
                        description: Set by the hub.
                        nullable: true
                        type: string
                        format: date-time
                    required:
                      - key
                      - effect
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - key
                    - effect
                  description: Keep placements that do not tolerate them from selecting the cluster.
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
                version:
                  type: object
                  properties:
                    kubernetes:
                      type: string
                capacity:
                  type: object
                  description: The sum over all nodes.
                  x-kubernetes-preserve-unknown-fields: true
                allocatable:
                  type: object
                  description: The sum over schedulable nodes.
                  x-kubernetes-preserve-unknown-fields: true
                clusterClaims:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                      value:
                        type: string
                        minLength: 1
                        maxLength: 1024
                  description: The cluster's ClusterClaims, reserved ones first.
                managedNamespaces:
                  type: array
                  items:
                    type: object
                    properties:
                      clusterSet:
                        type: string
                      name:
                        type: string
                        maxLength: 63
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
                      - clusterSet
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - clusterSet
                    - name
                  description: Accepted and ignored.
          description: A cluster that has joined this hub, or may join it. This definition comes from fleetsync.
