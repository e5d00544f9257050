# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deliveries.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: Delivery
    listKind: DeliveryList
    plural: deliveries
    singular: delivery
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Subscription
          type: string
          jsonPath: .spec.subscription
        - name: State
          type: string
          jsonPath: .spec.state
        - name: Health
          type: string
          jsonPath: .status.health.reason
        - name: Failure
          type: string
          jsonPath: .status.failure.reason
        - name: Revision
          type: string
          jsonPath: .spec.revision
          priority: 1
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
                format:
                  type: integer
                subscription:
                  type: string
                  description: As namespace/name.
                sequence:
                  type: integer
                  description: Grows with every write. The agent ignores a spec that is older than one it has seen.
                state:
                  type: string
                  enum:
                    - Adopting
                    - Active
                    - Withdrawn
                    - Released
                  description: "Adopting: record the objects that works still apply. Active: apply. Withdrawn: delete. Released: leave the objects to works."
                revision:
                  type: string
                digest:
                  type: string
                  description: A keyed hash of the objects, the values and the settings.
                since:
                  type: integer
                  description: The sequence at which the digest or the state last changed.
                recipient:
                  type: string
                  description: A hash of the public key that the keys are encrypted for, and of how.
                objects:
                  type: object
                  properties:
                    bundles:
                      type: array
                      items:
                        type: string
                    keys:
                      type: string
                      description: The Bundles' keys, encrypted for this cluster's agent.
                  required:
                    - bundles
                    - keys
                  description: What other clusters may get too.
                generated:
                  description: The objects that hold generated values, rendered for this cluster alone.
                  type: object
                  properties:
                    bundles:
                      type: array
                      items:
                        type: string
                    keys:
                      type: string
                      description: The Bundles' keys, encrypted for this cluster's agent.
                    digest:
                      type: string
                      description: A keyed hash of the objects without those values.
                  required:
                    - bundles
                    - keys
                    - digest
                values:
                  description: What the objects' references to the cluster stand for.
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    claims:
                      type: object
                      additionalProperties:
                        type: string
                  required:
                    - name
                    - labels
                    - claims
                settings:
                  type: object
                  properties:
                    drift:
                      type: string
                      enum:
                        - repair
                        - report
                    refresh:
                      description: The last request for a sync.
                      type: string
                    trusted:
                      type: boolean
                    clusterKinds:
                      type: array
                      items:
                        type: string
                      description: The cluster-scoped kinds that a tenant may apply.
                    account:
                      type: string
                    namespaceScoped:
                      type: boolean
                      description: Every object goes into the Subscription's namespace.
                    guardedKinds:
                      description: The kinds that are guarded beside the built-in ones.
                      type: array
                      items:
                        type: string
                    allow:
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                          kinds:
                            type: array
                            items:
                              type: string
                    deny:
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                          kinds:
                            type: array
                            items:
                              type: string
                  required:
                    - drift
                    - trusted
                    - clusterKinds
                    - namespaceScoped
                labels:
                  description: The labels that the objects have from the Subscription.
                  type: object
                  additionalProperties:
                    type: string
                gate:
                  type: object
                  properties:
                    paused:
                      type: boolean
                    timewindow:
                      type: object
                      properties:
                        windowtype:
                          type: string
                          enum:
                            - active
                            - blocked
                            - Active
                            - Blocked
                        location:
                          type: string
                          description: An IANA time zone. The default is UTC.
                        daysofweek:
                          type: array
                          items:
                            type: string
                        hours:
                          type: array
                          items:
                            type: object
                            properties:
                              start:
                                type: string
                              end:
                                type: string
                healthRules:
                  description: The hub's health rules, by kind. They are no part of the digest, so a change starts no rollout.
                  type: object
                  additionalProperties:
                    type: string
                progress:
                  type: object
                  properties:
                    rollout:
                      type: string
                    startedAt:
                      type: integer
                      description: When the rollout reached this cluster, in milliseconds since 1970.
                    wasFailing:
                      type: boolean
                  required:
                    - rollout
                    - startedAt
                    - wasFailing
                prune:
                  description: The undeclared objects that the agent may delete.
                  type: string
                order:
                  type: object
                  properties:
                    source:
                      type: string
                      description: What a user did, for the log.
                    names:
                      type: array
                      items:
                        type: string
                      description: A hash of each object and cluster that was listed for approval.
                    scope:
                      description: "What it covers beyond those: what one revision drops, or all that a deleted Subscription declares."
                      type: string
                      enum:
                        - Revision
                        - Subscription
                  required:
                    - source
                    - names
                  description: A user's order to delete guarded objects. Without one, they stay.
                keep:
                  description: The objects that a withdrawal leaves to other Subscriptions.
                  type: string
                takeOver:
                  description: The objects that the agent may take, each from the owner named.
                  type: string
                adopt:
                  description: The objects of the works that this Delivery replaces.
                  type: string
              required:
                - format
                - subscription
                - sequence
                - state
                - revision
                - digest
                - since
                - recipient
                - objects
                - settings
                - gate
                - progress
            status:
              type: object
              properties:
                sequence:
                  type: integer
                  description: The newest that the agent has seen.
                digest:
                  description: What the rest of this status is about.
                  type: string
                  maxLength: 100
                isDone:
                  description: The adoption, withdrawal or release has finished.
                  type: boolean
                objects:
                  type: integer
                charts:
                  description: The charts that are installed, and how they are rendered. Works go on from there.
                  maxItems: 500
                  type: array
                  items:
                    type: object
                    properties:
                      release:
                        type: string
                        maxLength: 200
                      isUpgrade:
                        type: boolean
                    required:
                      - release
                      - isUpgrade
                failure:
                  description: Why some objects are not applied.
                  type: object
                  properties:
                    reason:
                      type: string
                      maxLength: 100
                    message:
                      type: string
                      maxLength: 2000
                  required:
                    - reason
                    - message
                health:
                  type: object
                  properties:
                    reason:
                      type: string
                      maxLength: 100
                    message:
                      type: string
                      maxLength: 2000
                  required:
                    - reason
                    - message
                drift:
                  description: What differs and was deliberately not repaired.
                  type: string
                  maxLength: 2000
                notices:
                  maxItems: 10
                  type: array
                  items:
                    type: string
                    maxLength: 400
                undeclared:
                  description: The objects that the agent would delete, if the hub allowed it.
                  type: object
                  properties:
                    objects:
                      type: string
                      description: A list of objects' identities, as gzipped JSON in base64.
                    cascades:
                      description: What would go with the Namespaces and CRDs among them.
                      type: string
                    sizeBefore:
                      type: integer
                  required:
                    - objects
                    - sizeBefore
                conflicts:
                  description: The declared objects that other Subscriptions have, and their owners.
                  type: string
              required:
                - sequence
          required:
            - spec
          description: What one Subscription wants on one managed cluster. The hub writes the spec, and the agent the status. This definition comes from fleetsync.
