# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterinfos.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: ClusterInfo
    listKind: ClusterInfoList
    plural: clusterinfos
    singular: clusterinfo
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Protocol
          type: integer
          jsonPath: .spec.protocol
        - name: Kubernetes
          type: string
          jsonPath: .spec.kubeVersion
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
                protocol:
                  type: integer
                  description: The newest format of Delivery that the agent reads.
                publicKey:
                  type: string
                  maxLength: 500
                  description: A P-256 key, as a JSON Web Key. The hub encrypts for it.
                kubeVersion:
                  type: string
                  maxLength: 100
                kinds:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      namespaced:
                        type: array
                        items:
                          type: string
                      cluster:
                        type: array
                        items:
                          type: string
                  description: The kinds that the cluster serves, by apiVersion and scope.
                unreadable:
                  description: The apiVersions that are registered and do not answer.
                  type: array
                  items:
                    type: string
              required:
                - protocol
                - publicKey
                - kubeVersion
                - kinds
          required:
            - spec
          description: What a managed cluster's agent tells the hub. It has the cluster's name, in the cluster's namespace. This definition comes from fleetsync.
