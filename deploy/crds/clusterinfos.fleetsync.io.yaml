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
                verifies:
                  description: The agent answers Verifications.
                  type: boolean
                readsSessionKeys:
                  description: The agent reads keys that are encrypted with a session key.
                  type: boolean
                openshift:
                  type: object
                  properties:
                    clusterID:
                      type: string
                      maxLength: 300
                    version:
                      description: The newest version that was rolled out in full.
                      type: string
                      maxLength: 300
                    verified:
                      type: boolean
                    updatingTo:
                      description: The version that is being rolled out.
                      type: string
                      maxLength: 300
                    channel:
                      type: string
                      maxLength: 300
                    upstream:
                      type: string
                      maxLength: 300
                    channels:
                      description: The channels that hold the cluster's release.
                      maxItems: 200
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    isStale:
                      description: The offers may predate the last edit of the ClusterVersion.
                      type: boolean
                    architecture:
                      description: As release tags spell it, such as x86_64 or multi.
                      type: string
                      maxLength: 300
                    availableUpdates:
                      maxItems: 200
                      type: array
                      items:
                        type: string
                        maxLength: 300
                      description: The recommended versions, newest first.
                    conditionalUpdates:
                      description: Offered, but not recommended.
                      maxItems: 200
                      type: array
                      items:
                        type: string
                        maxLength: 300
                    notUpgradeable:
                      description: Present while Upgradeable is False.
                      type: object
                      properties:
                        reason:
                          type: string
                          maxLength: 300
                        message:
                          type: string
                          maxLength: 600
                      required:
                        - reason
                        - message
                    failing:
                      description: Present while Failing is True.
                      type: string
                      maxLength: 600
                    adminGates:
                      maxItems: 200
                      type: array
                      items:
                        type: string
                        maxLength: 300
                      description: The gates that nobody has acknowledged.
                    workerPools:
                      maxItems: 200
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 300
                          pausedBy:
                            type: string
                            enum:
                              - upgrade
                              - other
                          isUpdated:
                            type: boolean
                        required:
                          - name
                          - isUpdated
                  required:
                    - availableUpdates
                    - adminGates
                  description: Absent on a cluster that has no ClusterVersion.
              required:
                - protocol
                - publicKey
                - kubeVersion
                - kinds
          required:
            - spec
          description: What a managed cluster's agent tells the hub. It has the cluster's name, in the cluster's namespace. This definition comes from fleetsync.
