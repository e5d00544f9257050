# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifierrecords.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: NotifierRecord
    listKind: NotifierRecordList
    plural: notifierrecords
    singular: notifierrecord
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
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
                format:
                  type: integer
                chunk:
                  type: integer
                scope:
                  description: The objects whose state is on record. Chunk 0 only.
                  type: object
                  properties:
                    kinds:
                      type: array
                      items:
                        type: string
                    namespaces:
                      type: array
                      items:
                        type: string
                    selector:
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
                    events:
                      type: array
                      items:
                        type: string
                        enum:
                          - Failed
                          - Recovered
                          - Degraded
                          - Unreachable
                          - DeletionsHeld
                          - RolloutHalted
                          - RolloutWaiting
                          - RolloutComplete
                          - PromotionWaiting
                          - UpgradeFailed
                          - UpgradeWaiting
                          - UpgradeSucceeded
                          - CurationFailed
                          - CurationSucceeded
                          - ClusterFailed
                          - ClusterRecovered
                          - Removed
                    commitStatuses:
                      type: boolean
                  required:
                    - kinds
                    - namespaces
                    - events
                    - commitStatuses
                test:
                  description: The last request for a test message that was served. Chunk 0 only.
                  type: string
                subjects:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      topics:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            key:
                              type: string
                              description: Tells one occurrence from the next, as a revision does.
                            lapsed:
                              description: It no longer shows, but is not known to be over.
                              type: boolean
                          required:
                            - key
                      commit:
                        type: object
                        properties:
                          repository:
                            type: string
                            description: The Channel's address, without credentials.
                          sha:
                            type: string
                          state:
                            type: string
                            enum:
                              - pending
                              - waiting
                              - success
                              - failure
                              - superseded
                        required:
                          - repository
                          - sha
                          - state
                  description: By Kind/namespace/name. Those with none are left out.
                pending:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      at:
                        type: integer
                        description: When the change was seen, in milliseconds since 1970.
                      subject:
                        type: object
                        properties:
                          kind:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                        required:
                          - kind
                          - name
                      event:
                        description: Absent for a commit status.
                        type: string
                        enum:
                          - Failed
                          - Recovered
                          - Degraded
                          - Unreachable
                          - DeletionsHeld
                          - RolloutHalted
                          - RolloutWaiting
                          - RolloutComplete
                          - PromotionWaiting
                          - UpgradeFailed
                          - UpgradeWaiting
                          - UpgradeSucceeded
                          - CurationFailed
                          - CurationSucceeded
                          - ClusterFailed
                          - ClusterRecovered
                          - Removed
                          - Test
                      commit:
                        type: object
                        properties:
                          repository:
                            type: string
                            description: The Channel's address, without credentials.
                          sha:
                            type: string
                          state:
                            type: string
                            enum:
                              - pending
                              - waiting
                              - success
                              - failure
                              - superseded
                        required:
                          - repository
                          - sha
                          - state
                      reason:
                        type: string
                      message:
                        type: string
                      revision:
                        type: string
                    required:
                      - id
                      - at
                      - subject
                      - reason
                      - message
                  description: Oldest first.
              required:
                - format
                - chunk
                - subjects
                - pending
          required:
            - spec
          description: One chunk of what a Notifier has reported and has yet to send. Only fleetsync should write it. This definition comes from fleetsync.
