# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementdecisions.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: PlacementDecision
    listKind: PlacementDecisionList
    plural: placementdecisions
    singular: placementdecision
  scope: Namespaced
  versions:
    - name: v1beta1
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
            status:
              type: object
              properties:
                decisions:
                  type: array
                  items:
                    type: object
                    properties:
                      clusterName:
                        type: string
                      reason:
                        type: string
                      score:
                        type: integer
                        format: int64
                    required:
                      - clusterName
                      - reason
              required:
                - decisions
          description: One page of the clusters that a Placement or PlacementRule selected. This definition comes from fleetsync.
