apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetsync-agent
  namespace: open-cluster-management-agent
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
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 30
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
          resources:
            requests:
              cpu: 20m
              memory: 150Mi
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
