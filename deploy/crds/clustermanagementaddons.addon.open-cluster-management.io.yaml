# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustermanagementaddons.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: ClusterManagementAddOn
    listKind: ClusterManagementAddOnList
    plural: clustermanagementaddons
    singular: clustermanagementaddon
    shortNames:
      - cma
      - cmas
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: DISPLAY NAME
          type: string
          jsonPath: .spec.addOnMeta.displayName
        - name: CRD NAME
          type: string
          jsonPath: .spec.addOnConfiguration.crdName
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
                addOnMeta:
                  type: object
                  properties:
                    displayName:
                      type: string
                    description:
                      type: string
                addOnConfiguration:
                  type: object
                  properties:
                    crdName:
                      type: string
                    crName:
                      type: string
                    lastObservedGeneration:
                      type: integer
                      format: int64
                installStrategy:
                  default:
                    type: Manual
                  type: object
                  properties:
                    type:
                      default: Manual
                      description: Placements installs the add-on on the clusters that the placements select, and removes it when they leave.
                      type: string
                      enum:
                        - Manual
                        - Placements
                    placements:
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                            minLength: 1
                          name:
                            type: string
                            minLength: 1
                          configs:
                            type: array
                            items:
                              type: object
                              properties:
                                group:
                                  default: ""
                                  type: string
                                resource:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                              required:
                                - resource
                                - name
                          rolloutStrategy:
                            default:
                              type: All
                            type: object
                            properties:
                              type:
                                default: All
                                type: string
                                enum:
                                  - All
                                  - Progressive
                                  - ProgressivePerGroup
                              all:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              progressive:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                                  mandatoryDecisionGroups:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        groupName:
                                          type: string
                                        groupIndex:
                                          type: integer
                                          format: int32
                                  maxConcurrency:
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              progressivePerGroup:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                                  mandatoryDecisionGroups:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        groupName:
                                          type: string
                                        groupIndex:
                                          type: integer
                                          format: int32
                        required:
                          - namespace
                          - name
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - namespace
                        - name
                supportedConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      defaultConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                        required:
                          - name
                    required:
                      - resource
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
                  description: v1alpha1.
                defaultConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      namespace:
                        type: string
                      name:
                        type: string
                        minLength: 1
                    required:
                      - resource
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
                  description: v1beta1.
            status:
              type: object
              properties:
                defaultconfigReferences:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      desiredConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                          specHash:
                            type: string
                        required:
                          - name
                    required:
                      - resource
                  description: v1alpha1.
                defaultConfigReferences:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      desiredConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                          specHash:
                            type: string
                        required:
                          - name
                    required:
                      - resource
                  description: v1beta1.
                installProgressions:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        minLength: 1
                      name:
                        type: string
                        minLength: 1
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
                      configReferences:
                        type: array
                        items:
                          type: object
                          properties:
                            group:
                              default: ""
                              type: string
                            resource:
                              type: string
                              minLength: 1
                            desiredConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                            lastAppliedConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                            lastKnownGoodConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                          required:
                            - resource
                    required:
                      - namespace
                      - name
          required:
            - spec
          description: Declares an add-on to the hub, and owns the ManagedClusterAddOns of its name. This definition comes from fleetsync.
    - name: v1beta1
      served: true
      storage: false
      additionalPrinterColumns:
        - name: DISPLAY NAME
          type: string
          jsonPath: .spec.addOnMeta.displayName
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
                addOnMeta:
                  type: object
                  properties:
                    displayName:
                      type: string
                    description:
                      type: string
                addOnConfiguration:
                  type: object
                  properties:
                    crdName:
                      type: string
                    crName:
                      type: string
                    lastObservedGeneration:
                      type: integer
                      format: int64
                installStrategy:
                  default:
                    type: Manual
                  type: object
                  properties:
                    type:
                      default: Manual
                      description: Placements installs the add-on on the clusters that the placements select, and removes it when they leave.
                      type: string
                      enum:
                        - Manual
                        - Placements
                    placements:
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                            minLength: 1
                          name:
                            type: string
                            minLength: 1
                          configs:
                            type: array
                            items:
                              type: object
                              properties:
                                group:
                                  default: ""
                                  type: string
                                resource:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                              required:
                                - resource
                                - name
                          rolloutStrategy:
                            default:
                              type: All
                            type: object
                            properties:
                              type:
                                default: All
                                type: string
                                enum:
                                  - All
                                  - Progressive
                                  - ProgressivePerGroup
                              all:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              progressive:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                                  mandatoryDecisionGroups:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        groupName:
                                          type: string
                                        groupIndex:
                                          type: integer
                                          format: int32
                                  maxConcurrency:
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              progressivePerGroup:
                                type: object
                                properties:
                                  minSuccessTime:
                                    default: "0"
                                    type: string
                                  progressDeadline:
                                    default: None
                                    type: string
                                    pattern: ^(([0-9])+[h|m|s])|None$
                                  maxFailures:
                                    default: 0
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                                  mandatoryDecisionGroups:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        groupName:
                                          type: string
                                        groupIndex:
                                          type: integer
                                          format: int32
                        required:
                          - namespace
                          - name
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - namespace
                        - name
                supportedConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      defaultConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                        required:
                          - name
                    required:
                      - resource
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
                  description: v1alpha1.
                defaultConfigs:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      namespace:
                        type: string
                      name:
                        type: string
                        minLength: 1
                    required:
                      - resource
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
                  description: v1beta1.
            status:
              type: object
              properties:
                defaultconfigReferences:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      desiredConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                          specHash:
                            type: string
                        required:
                          - name
                    required:
                      - resource
                  description: v1alpha1.
                defaultConfigReferences:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        default: ""
                        type: string
                      resource:
                        type: string
                        minLength: 1
                      desiredConfig:
                        type: object
                        properties:
                          namespace:
                            type: string
                          name:
                            type: string
                            minLength: 1
                          specHash:
                            type: string
                        required:
                          - name
                    required:
                      - resource
                  description: v1beta1.
                installProgressions:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        minLength: 1
                      name:
                        type: string
                        minLength: 1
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
                      configReferences:
                        type: array
                        items:
                          type: object
                          properties:
                            group:
                              default: ""
                              type: string
                            resource:
                              type: string
                              minLength: 1
                            desiredConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                            lastAppliedConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                            lastKnownGoodConfig:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                name:
                                  type: string
                                  minLength: 1
                                specHash:
                                  type: string
                              required:
                                - name
                          required:
                            - resource
                    required:
                      - namespace
                      - name
          required:
            - spec
          description: Declares an add-on to the hub, and owns the ManagedClusterAddOns of its name. This definition comes from fleetsync.
