# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appliedmanifestworks.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names:
    kind: AppliedManifestWork
    listKind: AppliedManifestWorkList
    plural: appliedmanifestworks
    singular: appliedmanifestwork
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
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
                hubHash:
                  type: string
                agentID:
                  type: string
                manifestWorkName:
                  type: string
              required:
                - hubHash
                - manifestWorkName
            status:
              type: object
              properties:
                appliedResources:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        type: string
                      version:
                        type: string
                      resource:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      uid:
                        type: string
                    required:
                      - version
                      - resource
                      - name
                evictionStartTime:
                  type: string
                  format: date-time
          description: The record, on a managed cluster, of what one ManifestWork has applied. It owns those objects. This definition comes from fleetsync.
