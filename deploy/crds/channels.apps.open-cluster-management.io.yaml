# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: channels.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    kind: Channel
    listKind: ChannelList
    plural: channels
    singular: channel
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Type
          type: string
          jsonPath: .spec.type
        - name: Pathname
          type: string
          jsonPath: .spec.pathname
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
                type:
                  type: string
                  enum:
                    - Namespace
                    - HelmRepo
                    - ObjectBucket
                    - GitHub
                    - Git
                    - OCI
                    - namespace
                    - helmrepo
                    - objectbucket
                    - github
                    - git
                    - oci
                  description: GitHub is the same as Git.
                pathname:
                  type: string
                  description: The repository's URL, or a path under the controller's --local-root.
                insecureSkipVerify:
                  description: Accept any TLS certificate or SSH host key.
                  type: boolean
                secretRef:
                  description: A Secret of this namespace that holds credentials.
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
                configMapRef:
                  description: A ConfigMap of this namespace with connection settings.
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
                gates:
                  description: Accepted and ignored.
                  type: object
                  properties:
                    name:
                      type: string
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
                sourceNamespaces:
                  description: Accepted and ignored.
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
              required:
                - type
                - pathname
            status:
              type: object
              properties: {}
          required:
            - spec
          description: A place that manifests come from. Subscriptions name it. This definition comes from fleetsync.
