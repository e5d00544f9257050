# Generated from src/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inventories.fleetsync.io
spec:
  group: fleetsync.io
  names:
    kind: Inventory
    listKind: InventoryList
    plural: inventories
    singular: inventory
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Owner namespace
          type: string
          jsonPath: .spec.owner.namespace
        - name: Owner
          type: string
          jsonPath: .spec.owner.name
        - name: Chunk
          type: integer
          jsonPath: .spec.chunk
        - name: Revision
          type: string
          jsonPath: .spec.checkpoint.revision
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
                format:
                  type: integer
                owner:
                  type: object
                  properties:
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                  required:
                    - kind
                    - namespace
                    - name
                chunk:
                  type: integer
                chunks:
                  description: How many chunks there are. Chunk 0 only.
                  type: integer
                checkpoint:
                  description: Chunk 0 only.
                  type: object
                  properties:
                    change:
                      description: The commit that last changed the objects.
                      type: object
                      properties:
                        commit:
                          type: object
                          properties:
                            revision:
                              type: string
                            subject:
                              type: string
                            author:
                              type: string
                            comparedWith:
                              description: "Present if the revision before it was not read: the one that was. Any commit between the two may have made the change."
                              type: string
                          required:
                            - revision
                        content:
                          type: string
                          description: A hash of the objects.
                        comparedAt:
                          type: string
                          description: The last revision whose objects were hashed.
                      required:
                        - commit
                        - content
                        - comparedAt
                    releases:
                      description: How far each chart is with its hooks.
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          content:
                            type: string
                            description: A hash of the release's objects. A new one starts a new run of its hooks.
                          event:
                            type: string
                            enum:
                              - install
                              - upgrade
                              - inherited
                            description: What the run is. An inherited one was begun by works, or by an earlier release of fleetsync.
                          stage:
                            type: string
                            enum:
                              - started
                              - applied
                              - passed
                              - done
                            description: "Applied: the release's objects are. Passed: every hook has succeeded. Done: hooks are cleaned up."
                          passed:
                            type: array
                            items:
                              type: string
                            description: The hooks that were seen to succeed, or that are not to run.
                          tasks:
                            description: The Jobs and Pods that the next run replaces.
                            type: array
                            items:
                              type: string
                          owesInstall:
                            description: The install's last hooks have yet to succeed.
                            type: boolean
                          isUpgrade:
                            description: An inherited run has the chart's rendering for an upgrade.
                            type: boolean
                          isSettled:
                            description: A Delivery has run the hooks, so works run none.
                            type: boolean
                        required:
                          - content
                          - event
                          - stage
                          - passed
                    trust:
                      description: How the controller's flags bear on this owner, so that a preview decides the same.
                      type: object
                      properties:
                        trusted:
                          type: boolean
                        clusterKinds:
                          type: array
                          items:
                            type: string
                        defaultAccount:
                          type: string
                        guardedKinds:
                          type: array
                          items:
                            type: string
                      required:
                        - trusted
                        - clusterKinds
                    releaseMirror:
                      description: The controller's flag, so that a preview renders the same.
                      type: string
                    fleet:
                      description: Present while an owner delivers to managed clusters.
                      type: object
                      properties:
                        rollout:
                          type: object
                          properties:
                            id:
                              type: string
                              description: The works of a cluster that has started bear this.
                            run:
                              type: string
                              description: Like the id, but an approval does not change it.
                            origin:
                              type: string
                              description: A hash of the revision and the settings.
                            content:
                              type: string
                              description: A hash of what they render to.
                            values:
                              description: Of each ConfigMap and Secret that rendering read, a hash of its UID and content.
                              type: object
                              additionalProperties:
                                type: string
                            refresh:
                              description: The last request for a sync that was served.
                              type: string
                            phase:
                              type: string
                              enum:
                                - Progressing
                                - Halted
                                - RolledBack
                                - Complete
                            cause:
                              description: Why it halted.
                              type: string
                            failedStage:
                              type: string
                            approved:
                              description: A hash of each set of held deletions that was released.
                              type: array
                              items:
                                type: string
                            healthySince:
                              type: object
                              additionalProperties:
                                type: integer
                              description: By stage, in milliseconds since 1970.
                          required:
                            - id
                            - run
                            - origin
                            - content
                            - phase
                            - healthySince
                        good:
                          description: The source of the last revision whose rollout completed.
                          type: string
                        served:
                          description: How many clusters had works when none was leaving.
                          type: integer
                        departed:
                          description: Those that lost their works lately, and when the last did.
                          type: object
                          properties:
                            clusters:
                              type: array
                              items:
                                type: string
                            at:
                              type: integer
                          required:
                            - clusters
                            - at
                        uncheckedFiles:
                          description: Files that looked damaged when no earlier revision could be read. While set, deletions wait.
                          type: string
                        hooks:
                          type: object
                          properties:
                            run:
                              type: string
                              description: The delivery that these hooks belong to.
                            clusters:
                              type: string
                              description: A hash of the clusters that they were told of.
                            suffix:
                              type: string
                              description: What their jobs' names end in.
                            finished:
                              type: integer
                              description: How many have succeeded, counting prehooks and then posthooks.
                            prehooks:
                              type: array
                              items:
                                type: string
                              description: The last few jobs, oldest first.
                            posthooks:
                              type: array
                              items:
                                type: string
                          required:
                            - run
                            - clusters
                            - suffix
                            - finished
                            - prehooks
                            - posthooks
                        salt:
                          description: A random key for the hashes from which Bundles get their names and keys.
                          type: string
                    revision:
                      description: The last revision whose objects were all applied.
                      type: string
                    source:
                      description: What the owner needs to render its last good revision again.
                      type: string
                    destroying:
                      description: "The ClusterCurators whose desiredCuration: destroy was let through."
                      type: array
                      items:
                        type: string
                    size:
                      description: How many objects there were when pruning last finished.
                      type: integer
                    refresh:
                      description: The last request for a sync that was served.
                      type: string
                entries:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      version:
                        type: string
                        description: The version last applied. It is no part of the identity.
                      wave:
                        type: integer
                      uid:
                        description: Absent until the first write is confirmed.
                        type: string
                      digest:
                        description: A hash of the declaration that was last applied.
                        type: string
                      fields:
                        description: A hash of the fields we owned after that write.
                        type: string
                      essence:
                        description: "For what must not be made twice: a hash of the declaration less its labels."
                        type: string
                      failure:
                        description: How a Job that deletes itself was last seen to fail.
                        type: string
                      appliedAt:
                        type: string
                      file:
                        description: The file that declared the object.
                        type: string
                      usedBy:
                        description: "For a ConfigMap or a Secret: the workloads whose Pods may use it."
                        type: array
                        items:
                          type: string
                    required:
                      - group
                      - kind
                      - namespace
                      - name
                      - version
              required:
                - format
                - owner
                - chunk
                - entries
          required:
            - spec
          description: One chunk of the record of what an owner has applied. Only fleetsync should write it. This definition comes from fleetsync.
