# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: manifestworks.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names:
    kind: ManifestWork
    listKind: ManifestWorkList
    plural: manifestworks
    singular: manifestwork
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Applied
          type: string
          jsonPath: .status.conditions[?(@.type=="Applied")].status
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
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
                workload:
                  type: object
                  properties:
                    manifests:
                      type: array
                      items:
                        type: object
                        x-kubernetes-embedded-resource: true
                        x-kubernetes-preserve-unknown-fields: true
                manifestConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      resourceIdentifier:
                        type: object
                        properties:
                          group:
                            type: string
                          resource:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                        required:
                          - resource
                          - name
                        description: Which manifests this is for. Namespace and name may hold *.
                      updateStrategy:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - Update
                              - CreateOnly
                              - ServerSideApply
                              - ReadOnly
                            default: Update
                          serverSideApply:
                            type: object
                            properties:
                              force:
                                type: boolean
                              fieldManager:
                                type: string
                                pattern: ^work-agent
                                default: work-agent
                              ignoreFields:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    condition:
                                      type: string
                                      enum:
                                        - OnSpokePresent
                                        - OnSpokeChange
                                      default: OnSpokePresent
                                    jsonPaths:
                                      type: array
                                      items:
                                        type: string
                                    jsonPointers:
                                      type: array
                                      items:
                                        type: string
                                    jqPathExpressions:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                    - condition
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                  - condition
                        required:
                          - type
                      feedbackRules:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              enum:
                                - WellKnownStatus
                                - JSONPaths
                            jsonPaths:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  path:
                                    type: string
                                  version:
                                    type: string
                                required:
                                  - name
                                  - path
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                                - name
                          required:
                            - type
                      feedbackScrapeType:
                        description: "Accepted and ignored: feedback is always pushed on change."
                        type: string
                        enum:
                          - Poll
                          - Watch
                        default: Poll
                      conditionRules:
                        type: array
                        items:
                          type: object
                          properties:
                            condition:
                              type: string
                            type:
                              type: string
                              enum:
                                - WellKnownConditions
                                - CEL
                            celExpressions:
                              type: array
                              items:
                                type: string
                            message:
                              type: string
                            messageExpression:
                              type: string
                          required:
                            - condition
                            - type
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - condition
                    required:
                      - resourceIdentifier
                deleteOption:
                  type: object
                  properties:
                    propagationPolicy:
                      type: string
                      enum:
                        - Foreground
                        - Orphan
                        - SelectivelyOrphan
                      default: Foreground
                    selectivelyOrphans:
                      type: object
                      properties:
                        orphaningRules:
                          type: array
                          items:
                            type: object
                            properties:
                              group:
                                type: string
                              resource:
                                type: string
                              namespace:
                                type: string
                              name:
                                type: string
                            required:
                              - resource
                              - name
                    ttlSecondsAfterFinished:
                      type: integer
                executor:
                  type: object
                  properties:
                    subject:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - ServiceAccount
                        serviceAccount:
                          type: object
                          properties:
                            namespace:
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          required:
                            - namespace
                            - name
                      required:
                        - type
                  description: The account, on the managed cluster, whose rights limit this work.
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
                resourceStatus:
                  type: object
                  properties:
                    manifests:
                      type: array
                      items:
                        type: object
                        properties:
                          resourceMeta:
                            type: object
                            properties:
                              ordinal:
                                type: integer
                              group:
                                type: string
                              version:
                                type: string
                              kind:
                                type: string
                              resource:
                                type: string
                              namespace:
                                type: string
                              name:
                                type: string
                            required:
                              - ordinal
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
                          statusFeedback:
                            type: object
                            properties:
                              values:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    fieldValue:
                                      type: object
                                      properties:
                                        type:
                                          type: string
                                          enum:
                                            - Integer
                                            - String
                                            - Boolean
                                            - JsonRaw
                                        integer:
                                          type: integer
                                        string:
                                          type: string
                                        boolean:
                                          type: boolean
                                        jsonRaw:
                                          type: string
                                          maxLength: 1024
                                      required:
                                        - type
                                  required:
                                    - name
                                    - fieldValue
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                  - name
                        required:
                          - resourceMeta
                          - conditions
          description: Objects for the managed cluster after which this namespace is named. This definition comes from fleetsync.
