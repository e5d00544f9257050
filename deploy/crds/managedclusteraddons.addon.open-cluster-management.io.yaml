# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusteraddons.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: ManagedClusterAddOn
    listKind: ManagedClusterAddOnList
    plural: managedclusteraddons
    singular: managedclusteraddon
    shortNames:
      - mca
      - mcas
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Progressing
          type: string
          jsonPath: .status.conditions[?(@.type=="Progressing")].status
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
                installNamespace:
                  default: open-cluster-management-agent-addon
                  description: Where the add-on runs on the managed cluster, unless status.namespace says otherwise.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                configs:
                  description: For the add-on's own manager.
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
                namespace:
                  type: string
                healthCheck:
                  type: object
                  properties:
                    mode:
                      default: Lease
                      type: string
                      enum:
                        - Lease
                        - Customized
                registrations:
                  type: array
                  items:
                    type: object
                    properties:
                      signerName:
                        type: string
                        minLength: 5
                        maxLength: 571
                        pattern: ^([a-z0-9][a-z0-9-]*[a-z0-9]\.)+[a-z]+\/[a-z0-9.-]+$
                        description: v1alpha1.
                      subject:
                        type: object
                        properties:
                          user:
                            type: string
                          groups:
                            type: array
                            items:
                              type: string
                          organizationUnit:
                            type: array
                            items:
                              type: string
                        description: v1alpha1.
                      type:
                        type: string
                        enum:
                          - kubeClient
                          - customSigner
                        description: v1beta1.
                      kubeClient:
                        type: object
                        properties:
                          driver:
                            type: string
                            enum:
                              - csr
                              - token
                          subject:
                            type: object
                            properties:
                              user:
                                type: string
                              groups:
                                type: array
                                items:
                                  type: string
                        description: v1beta1.
                      customSigner:
                        type: object
                        properties:
                          signerName:
                            type: string
                            minLength: 5
                            maxLength: 571
                            pattern: ^([a-z0-9][a-z0-9-]*[a-z0-9]\.)+[a-z]+\/[a-z0-9.-]+$
                          subject:
                            type: object
                            properties:
                              user:
                                type: string
                              groups:
                                type: array
                                items:
                                  type: string
                              organizationUnits:
                                type: array
                                items:
                                  type: string
                        required:
                          - signerName
                        description: v1beta1.
                    x-kubernetes-validations:
                      - rule: has(self.signerName) || has(self.type)
                        message: set signerName (v1alpha1) or type (v1beta1)
                  description: The certificates that the agent requests for the add-on.
                kubeClientDriver:
                  type: string
                  enum:
                    - csr
                    - token
                  description: v1alpha1.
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
                    required:
                      - resource
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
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
                      namespace:
                        type: string
                      name:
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
                      lastObservedGeneration:
                        type: integer
                        format: int64
                    required:
                      - resource
                relatedObjects:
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
                      - group
                      - resource
                      - name
          required:
            - spec
          description: An add-on on the cluster whose namespace this is in. This definition comes from fleetsync.
    - name: v1beta1
      served: true
      storage: false
      additionalPrinterColumns:
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Progressing
          type: string
          jsonPath: .status.conditions[?(@.type=="Progressing")].status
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
                installNamespace:
                  default: open-cluster-management-agent-addon
                  description: Where the add-on runs on the managed cluster, unless status.namespace says otherwise.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                configs:
                  description: For the add-on's own manager.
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
                namespace:
                  type: string
                healthCheck:
                  type: object
                  properties:
                    mode:
                      default: Lease
                      type: string
                      enum:
                        - Lease
                        - Customized
                registrations:
                  type: array
                  items:
                    type: object
                    properties:
                      signerName:
                        type: string
                        minLength: 5
                        maxLength: 571
                        pattern: ^([a-z0-9][a-z0-9-]*[a-z0-9]\.)+[a-z]+\/[a-z0-9.-]+$
                        description: v1alpha1.
                      subject:
                        type: object
                        properties:
                          user:
                            type: string
                          groups:
                            type: array
                            items:
                              type: string
                          organizationUnit:
                            type: array
                            items:
                              type: string
                        description: v1alpha1.
                      type:
                        type: string
                        enum:
                          - kubeClient
                          - customSigner
                        description: v1beta1.
                      kubeClient:
                        type: object
                        properties:
                          driver:
                            type: string
                            enum:
                              - csr
                              - token
                          subject:
                            type: object
                            properties:
                              user:
                                type: string
                              groups:
                                type: array
                                items:
                                  type: string
                        description: v1beta1.
                      customSigner:
                        type: object
                        properties:
                          signerName:
                            type: string
                            minLength: 5
                            maxLength: 571
                            pattern: ^([a-z0-9][a-z0-9-]*[a-z0-9]\.)+[a-z]+\/[a-z0-9.-]+$
                          subject:
                            type: object
                            properties:
                              user:
                                type: string
                              groups:
                                type: array
                                items:
                                  type: string
                              organizationUnits:
                                type: array
                                items:
                                  type: string
                        required:
                          - signerName
                        description: v1beta1.
                    x-kubernetes-validations:
                      - rule: has(self.signerName) || has(self.type)
                        message: set signerName (v1alpha1) or type (v1beta1)
                  description: The certificates that the agent requests for the add-on.
                kubeClientDriver:
                  type: string
                  enum:
                    - csr
                    - token
                  description: v1alpha1.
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
                    required:
                      - resource
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - group
                    - resource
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
                      namespace:
                        type: string
                      name:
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
                      lastObservedGeneration:
                        type: integer
                        format: int64
                    required:
                      - resource
                relatedObjects:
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
                      - group
                      - resource
                      - name
          required:
            - spec
          description: An add-on on the cluster whose namespace this is in. This definition comes from fleetsync.
