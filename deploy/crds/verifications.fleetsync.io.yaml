# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verifications.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: Verification
    listKind: VerificationList
    plural: verifications
    singular: verification
  scope: Namespaced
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
                subscription:
                  type: string
                  maxLength: 400
                  description: As namespace/name.
                key:
                  type: string
                  maxLength: 1000
                  description: The key of the request and the result, encrypted for the agent.
                request:
                  type: string
                  maxLength: 1000000
                  description: The objects to try, encrypted.
              required:
                - subscription
                - key
                - request
            status:
              type: object
              properties:
                grant:
                  type: object
                  properties:
                    subscription:
                      type: string
                    settings:
                      type: object
                      properties:
                        drift:
                          type: string
                          enum:
                            - repair
                            - report
                        refresh:
                          description: The last request for a sync.
                          type: string
                        trusted:
                          type: boolean
                        clusterKinds:
                          type: array
                          items:
                            type: string
                          description: The cluster-scoped kinds that a tenant may apply.
                        account:
                          type: string
                        namespaceScoped:
                          type: boolean
                          description: Every object goes into the Subscription's namespace.
                        guardedKinds:
                          description: The kinds that are guarded beside the built-in ones.
                          type: array
                          items:
                            type: string
                        allow:
                          type: array
                          items:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                              kinds:
                                type: array
                                items:
                                  type: string
                        deny:
                          type: array
                          items:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                              kinds:
                                type: array
                                items:
                                  type: string
                      required:
                        - drift
                        - trusted
                        - clusterKinds
                        - namespaceScoped
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: The labels that the objects have from the Subscription.
                  required:
                    - subscription
                    - settings
                    - labels
                  description: "From the hub: the rights to try the objects with. The agent waits for this."
                refusal:
                  type: string
                  maxLength: 2000
                  description: Why the hub or the agent does not run it.
                result:
                  type: string
                  maxLength: 400000
                  description: "From the agent: what would change, encrypted."
          required:
            - spec
          description: Asks a managed cluster's agent for a server dry run. It lasts as long as `fleetsync plan --verify`. This definition comes from fleetsync.
