apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsync
  namespace: fleetsync-system
  labels:
    app.kubernetes.io/name: fleetsync
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetsync
      app.kubernetes.io/instance: main
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetsync
        app.kubernetes.io/instance: main
    spec:
      serviceAccountName: fleetsync
      # The pause below, and then the longest that a write may take.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fleetsync
      containers:
        - name: hub
          image: fleetsync
          args:
            - run
            - --leader-elect
            - --listen=0.0.0.0:8080
            - --cache-dir=/cache
          env:
            # For curator Jobs and imported clusters' agents. An overlay's `images` sets it too.
            - name: IMAGE_URI
              value: fleetsync
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending webhooks here.
            preStop:
              sleep:
                seconds: 3
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /cache
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: cache
          emptyDir: {}
        # Where kustomize and Helm run.
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetsync
  namespace: fleetsync-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetsync
      app.kubernetes.io/instance: main
