# An inventory in format 1. Every later release must read it, so this file is never edited.
apiVersion: fleetsync.io/v1
kind: Inventory
metadata:
  name: subscription-format-one-app-d998fdf85ff1-0
spec:
  format: 1
  owner: { kind: Subscription, namespace: format-one, name: app }
  chunk: 0
  chunks: 2
  checkpoint:
    revision: 0724d0a0391f3c1d6f0c2f5b8a7e4d3c2b1a0f9e
    source: '{"revision":"0724d0a0391f3c1d6f0c2f5b8a7e4d3c2b1a0f9e","recipe":{"path":"app"}}'
    size: 2
    refresh: "2026-12-25T07:00:00Z"
  entries:
    - group: batch
      kind: Job
      namespace: format-one
      name: migrate
      version: v1
      wave: -1
      uid: 5b1f6a52-0c0e-4b53-9d54-0f6f3f1c7a10
      digest: 3f2a9c1d5e7b8a604c21
      fields: 9d0e1f2a3b4c5d6e7f80
      failure: "Failed is True: BackoffLimitExceeded"
      appliedAt: "2026-12-25T07:00:01Z"
      file: app/migrate.yaml
---
apiVersion: fleetsync.io/v1
kind: Inventory
metadata:
  name: subscription-format-one-app-d998fdf85ff1-1
spec:
  format: 1
  owner: { kind: Subscription, namespace: format-one, name: app }
  chunk: 1
  entries:
    - { group: hive.openshift.io, kind: ClusterImageSet, namespace: "", name: pending, version: v1 }
