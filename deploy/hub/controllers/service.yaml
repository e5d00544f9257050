# For /webhook and /metrics. It spans standbys and shards, since any replica passes a delivery on.
apiVersion: v1
kind: Service
metadata:
  name: fleetsync
  namespace: fleetsync-system
  labels:
    app.kubernetes.io/name: fleetsync
spec:
  selector:
    app.kubernetes.io/name: fleetsync
  ports:
    - name: http
      port: 8080
      targetPort: http
