# A work as format 1 stores it. Every later release must open it.
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: team-app-1b9bb858-0
  namespace: east
  labels:
    fleetsync.io/shipment: "true"
    apps.open-cluster-management.io/hosting-subscription: team.app
  annotations:
    apps.open-cluster-management.io/hosting-subscription: team/app
    fleetsync.io/shipment: '{"format":1,"owner":"team/app","index":0,"kinds":{"ConfigMap":{"plurals":["configmaps"],"namespaced":true,"hasStatus":false,"expectsConditions":false},"Namespace":{"plurals":["namespaces"],"namespaced":false,"hasStatus":false,"expectsConditions":false}},"seal":"bbe54b1dc9ca1ada9e93","stamp":{"at":1767268800000,"revision":"1.0","consignment":"83a08ee0801c030023c9","rollout":"5d1f0c2a9be34477a6c1","startedAt":1767268800000,"wasFailing":false,"size":1}}'
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
          namespace: team
          labels:
            fleetsync.io/managed: "true"
          annotations:
            apps.open-cluster-management.io/hosting-subscription: team/app
            fleetsync.io/digest: f13fc6f831235010cac5
        data:
          key: value
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: team
          annotations:
            fleetsync.io/digest: implied
  manifestConfigs:
    - resourceIdentifier:
        group: ""
        resource: namespaces
        namespace: ""
        name: team
      updateStrategy:
        type: CreateOnly
    - resourceIdentifier:
        group: ""
        resource: configmaps
        namespace: "*"
        name: "*"
      updateStrategy:
        type: ServerSideApply
        serverSideApply:
          force: true
    - resourceIdentifier:
        group: ""
        resource: namespaces
        namespace: "*"
        name: "*"
      updateStrategy:
        type: ServerSideApply
        serverSideApply:
          force: true
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans:
      orphaningRules:
        - group: ""
          resource: namespaces
          namespace: ""
          name: team
