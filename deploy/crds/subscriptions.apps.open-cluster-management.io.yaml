# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subscriptions.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    kind: Subscription
    listKind: SubscriptionList
    plural: subscriptions
    singular: subscription
    shortNames:
      - appsub
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: SubscriptionState
          type: string
          jsonPath: .status.phase
        - name: AppstatusReference
          type: string
          jsonPath: .status.appstatusReference
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Updated
          type: date
          jsonPath: .status.lastUpdateTime
        - name: Local placement
          type: boolean
          jsonPath: .spec.placement.local
        - name: Time window
          type: string
          jsonPath: .spec.timewindow.windowtype
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          priority: 1
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
          priority: 1
        - name: Revision
          type: string
          jsonPath: .status.revision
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
                channel:
                  type: string
                  description: The Channel to read, as namespace/name.
                secondaryChannel:
                  type: string
                  description: A Channel to read when the first cannot be reached.
                name:
                  type: string
                  description: Take only the chart or object of this name.
                packageFilter:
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
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    version:
                      type: string
                    filterRef:
                      type: object
                      properties:
                        name:
                          type: string
                      x-kubernetes-map-type: atomic
                  description: Take only what matches.
                packageOverrides:
                  type: array
                  items:
                    type: object
                    properties:
                      packageName:
                        type: string
                      packageAlias:
                        type: string
                      packageOverrides:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                    required:
                      - packageName
                  description: Changes to the object, chart or kustomization of a given name.
                overrides:
                  type: array
                  items:
                    type: object
                    properties:
                      clusterName:
                        type: string
                      clusterOverrides:
                        minItems: 1
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                    required:
                      - clusterName
                      - clusterOverrides
                  description: Changes to every object, per cluster.
                placement:
                  type: object
                  properties:
                    local:
                      type: boolean
                      description: Apply to the cluster that holds this Subscription.
                    clusters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                        required:
                          - name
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
                    placementRef:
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
                  description: Where the objects go.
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
                  description: When the cluster may be written to.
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
                  description: The only kinds that may be applied.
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
                  description: Kinds that are never applied.
                hooksecretref:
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
                watchHelmNamespaceScopedResources:
                  type: boolean
                  description: "Accepted and ignored: drift is always watched."
              required:
                - channel
            status:
              type: object
              properties:
                phase:
                  type: string
                message:
                  type: string
                reason:
                  type: string
                  description: What went wrong, if anything.
                lastUpdateTime:
                  type: string
                  format: date-time
                  description: When this status last changed.
                appstatusReference:
                  type: string
                ansiblejobs:
                  type: object
                  properties:
                    lastprehookjob:
                      type: string
                    lastposthookjob:
                      type: string
                    prehookjobshistory:
                      type: array
                      items:
                        type: string
                    posthookjobshistory:
                      type: array
                      items:
                        type: string
                statuses:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      packages:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            phase:
                              type: string
                            message:
                              type: string
                            reason:
                              type: string
                            lastUpdateTime:
                              type: string
                              format: date-time
                            resourceStatus:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                            - lastUpdateTime
                  description: A capped list of objects, failures first. The SubscriptionStatus lists more.
                observedGeneration:
                  type: integer
                observedRefresh:
                  type: string
                  description: The value of manual-refresh-time that this status answers.
                windowOpensAt:
                  type: string
                  format: date-time
                  description: When the time window next opens, while it is closed.
                revision:
                  type: string
                  description: The last revision whose objects were all applied.
                sameObjectsAs:
                  type: string
                  description: The revision that the inventory names, if that is an earlier one with the same objects.
                attemptedRevision:
                  type: string
                  description: The newest revision that was read, whether or not it could be applied.
                lastChange:
                  type: object
                  properties:
                    revision:
                      type: string
                    subject:
                      type: string
                    author:
                      type: string
                    comparedWith:
                      description: "Present if the revision before it was not read: the one that was. Any commit between the two may have made the change."
                      type: string
                  required:
                    - revision
                  description: The revision that last changed the objects. Later ones that changed none leave it.
                objects:
                  type: integer
                  description: How many objects the enforced revision declares.
                heldDeletions:
                  type: object
                  properties:
                    revision:
                      type: string
                    count:
                      type: integer
                      description: Each object counts once for every cluster.
                    objects:
                      type: array
                      items:
                        type: string
                    omitted:
                      description: How many objects the list leaves out.
                      type: integer
                    names:
                      description: What an approval of this list names, as hashes.
                      type: string
                  required:
                    - revision
                    - count
                    - objects
                  description: Deletions that wait for approval. The list is capped.
                clusters:
                  type: object
                  properties:
                    total:
                      type: integer
                    synced:
                      type: integer
                    healthy:
                      type: integer
                    updating:
                      type: integer
                    waiting:
                      type: integer
                    failed:
                      type: integer
                    unreachable:
                      type: integer
                    leaving:
                      type: integer
                  required:
                    - total
                    - synced
                    - healthy
                    - updating
                    - waiting
                    - failed
                    - unreachable
                    - leaving
                  description: Managed clusters by how they stand. The SubscriptionReport names them.
                rollout:
                  type: object
                  properties:
                    revision:
                      type: string
                    phase:
                      type: string
                      description: Progressing, Soaking, AwaitingApproval, Halted, RolledBack or Complete.
                    stage:
                      description: The first stage that has not passed, or the one that failed.
                      type: string
                    run:
                      description: "While a stage awaits approval: what the approval must name."
                      type: string
                    message:
                      type: string
                    stages:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          clusters:
                            type: integer
                          done:
                            type: integer
                        required:
                          - name
                          - clusters
                          - done
                      description: "Capped: of many stages, those around the present one."
                  required:
                    - revision
                    - phase
                    - stages
                  description: Present with any rollout annotation.
                promotion:
                  type: object
                  properties:
                    from:
                      type: string
                      description: The upstream Subscription, as namespace/name.
                    mode:
                      type: string
                      enum:
                        - automatic
                        - manual
                    phase:
                      type: string
                      enum:
                        - Current
                        - Waiting
                        - Soaking
                        - AwaitingApproval
                        - Ahead
                        - Held
                        - Refused
                    revision:
                      description: The promoted revision. Absent until there is one.
                      type: string
                    candidate:
                      description: The revision that would be promoted next.
                      type: string
                    soakEndsAt:
                      description: When the candidate will have been healthy upstream for long enough.
                      type: string
                      format: date-time
                    message:
                      type: string
                  required:
                    - from
                    - mode
                    - phase
                    - message
                  description: Present with the annotation promote-from.
                healthyRevisions:
                  type: array
                  items:
                    type: object
                    properties:
                      revision:
                        type: string
                      since:
                        type: string
                        format: date-time
                      until:
                        type: string
                        format: date-time
                        description: Until when that is confirmed. It advances only when a soak ends.
                      content:
                        description: A digest of the objects that were healthy.
                        type: string
                      superseded:
                        description: A revision with other objects has taken its place.
                        type: boolean
                    required:
                      - revision
                      - since
                      - until
                  description: The last few revisions that stayed healthy on every cluster, newest first. Others promote from these.
                history:
                  type: array
                  items:
                    type: object
                    properties:
                      revision:
                        type: string
                      content:
                        type: string
                        description: A hash of its objects.
                      since:
                        type: string
                        format: date-time
                    required:
                      - revision
                      - content
                      - since
                  description: The last few revisions that were applied and healthy, newest first.
                notices:
                  type: array
                  items:
                    type: string
                  description: Skipped files, warnings and objects left in place. The list is capped.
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
              x-kubernetes-map-type: atomic
          required:
            - spec
          description: Keeps a cluster equal to the manifests in one part of a Channel. This definition comes from fleetsync.
