# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterimagesets.hive.openshift.io
spec:
  group: hive.openshift.io
  names:
    kind: ClusterImageSet
    listKind: ClusterImageSetList
    plural: clusterimagesets
    singular: clusterimageset
    shortNames:
      - imgset
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Release
          type: string
          jsonPath: .spec.releaseImage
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
                releaseImage:
                  type: string
                  description: The release's image, by tag or digest.
              required:
                - releaseImage
            status:
              type: object
              properties: {}
          description: An OpenShift release that clusters can be installed with. This definition comes from fleetsync.
