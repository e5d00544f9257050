# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Subscription
          type: string
          jsonPath: .spec.subscription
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
                subscription:
                  type: string
                  description: As namespace/name.
                parts:
                  type: integer
                  minimum: 1
                  description: How many Bundles the chunk takes. The others' names end in -1, -2 and so on.
                data:
                  type: string
                  description: This part of the encrypted chunk.
              required:
                - subscription
                - parts
                - data
          required:
            - spec
          description: One chunk of a Subscription's rendered objects, compressed and encrypted. It never changes. This definition comes from fleetsync.
