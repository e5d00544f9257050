apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsync-agent
  namespace: open-cluster-management-agent
  labels:
    app.kubernetes.io/name: fleetsync-agent
spec:
  replicas: 1
  # Agents elect no leader, so two must never run at once.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetsync-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetsync-agent
    spec:
      serviceAccountName: fleetsync-agent
      # The longest that a write may take.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: fleetsync
          args:
            - agent
            - --cluster-name=$(CLUSTER_NAME)
            - --bootstrap-kubeconfig=/bootstrap/kubeconfig
            - --feature-gates=AddonManagement=true
            - --listen=0.0.0.0:8080
          env:
            - name: CLUSTER_NAME
              valueFrom:
                configMapKeyRef:
                  name: fleetsync-agent
                  key: cluster-name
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
          resources:
            requests:
              cpu: 20m
              memory: 150Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: bootstrap
              mountPath: /bootstrap
              readOnly: true
      volumes:
        # Optional, because an agent that has its certificate no longer needs it.
        - name: bootstrap
          secret:
            secretName: bootstrap-hub-kubeconfig
            optional: true
