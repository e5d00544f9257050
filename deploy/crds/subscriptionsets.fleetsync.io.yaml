# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subscriptionsets.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: SubscriptionSet
    listKind: SubscriptionSetList
    plural: subscriptionsets
    singular: subscriptionset
    shortNames:
      - subset
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Subscriptions
          type: integer
          jsonPath: .status.subscriptions
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
                paths:
                  minItems: 1
                  maxItems: 50
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 256
                  description: Globs from the source's root, such as apps/*. One that starts with ! leaves its matches out.
                valuesFile:
                  description: A file in each matching folder, whose values the template may refer to.
                  type: string
                template:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        name:
                          type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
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
                    - spec
                  description: The Subscription for one match. Its texts may refer to the match.
              required:
                - channel
                - paths
                - template
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                revision:
                  type: string
                  description: The last revision whose Subscriptions were all applied.
                subscriptions:
                  type: integer
                  description: How many Subscriptions that revision declares.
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
          description: Makes a Subscription for each folder or file of a Channel that matches a glob. This definition comes from fleetsync.
