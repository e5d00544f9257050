# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subscriptionstatuses.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    kind: SubscriptionStatus
    listKind: SubscriptionStatusList
    plural: subscriptionstatuses
    singular: subscriptionstatus
    shortNames:
      - appsubstatus
  scope: Namespaced
  versions:
    - name: v1alpha1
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
            statuses:
              type: object
              properties:
                packages:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      phase:
                        type: string
                      message:
                        type: string
                      lastUpdateTime:
                        type: string
                        format: date-time
                    required:
                      - lastUpdateTime
                subscription:
                  type: object
                  properties:
                    phase:
                      type: string
                    message:
                      type: string
                    lastUpdateTime:
                      type: string
                      format: date-time
          description: A capped, per-object report on the Subscription of the same name. This definition comes from fleetsync.
