# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subscriptionreports.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    kind: SubscriptionReport
    listKind: SubscriptionReportList
    plural: subscriptionreports
    singular: subscriptionreport
    shortNames:
      - appsubreport
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: ReportType
          type: string
          jsonPath: .reportType
        - name: Deployed
          type: string
          jsonPath: .summary.deployed
        - name: InProgress
          type: string
          jsonPath: .summary.inProgress
        - name: Failed
          type: string
          jsonPath: .summary.failed
        - name: PropagationFailed
          type: string
          jsonPath: .summary.propagationFailed
        - name: Clusters
          type: string
          jsonPath: .summary.clusters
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
            reportType:
              type: string
              enum:
                - Application
                - Cluster
            summary:
              type: object
              properties:
                deployed:
                  type: string
                inProgress:
                  type: string
                failed:
                  type: string
                propagationFailed:
                  type: string
                clusters:
                  type: string
            results:
              type: array
              items:
                type: object
                properties:
                  source:
                    type: string
                  result:
                    type: string
                    enum:
                      - deployed
                      - failed
                      - propagationFailed
                  timestamp:
                    type: object
                    properties:
                      seconds:
                        type: integer
                        format: int64
                      nanos:
                        type: integer
                        format: int32
                    required:
                      - seconds
                      - nanos
            resources:
              type: array
              items:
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
          required:
            - reportType
          description: How the Subscription of the same name stands on each managed cluster. This definition comes from fleetsync.
