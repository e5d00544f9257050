# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: Notifier
    listKind: NotifierList
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Type
          type: string
          jsonPath: .spec.type
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Pending
          type: integer
          jsonPath: .status.pending
        - name: Last sent
          type: date
          jsonPath: .status.lastSentTime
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
                type:
                  type: string
                  enum:
                    - Slack
                    - Teams
                    - Webhook
                    - GitHub
                    - GitLab
                    - Gitea
                  description: The last three get commit statuses.
                secretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                  required:
                    - name
                  description: A Secret of this namespace with the receiver's url, and its token or signingSecret.
                events:
                  description: "What to send. Default: all, but not Unreachable if every cluster is reported on."
                  minItems: 1
                  maxItems: 50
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
                namespaces:
                  description: "Whose objects to report on; * matches anything. Default: all if this one is trusted, else its own."
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 63
                    pattern: ^[a-z0-9*-]+$
                selector:
                  description: Report only on objects with these labels.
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
                suspend:
                  description: Send nothing. What changes meanwhile is not sent later.
                  type: boolean
              required:
                - type
                - secretRef
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                pending:
                  type: integer
                  description: How many notifications wait to be sent.
                dropped:
                  type: integer
                  description: How many were given up, in all.
                lastSentTime:
                  type: string
                  format: date-time
                  description: When the receiver last accepted one.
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
          description: Sends changes of state to a chat, to a webhook, or to a Git host as commit statuses. This definition comes from fleetsync.
