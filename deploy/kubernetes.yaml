# Two replicas on Redis. Set the image and the destination, and make the secret first:
#
#   kubectl create secret generic trailhook --from-literal=TRAILHOOK_STORE=redis://... \
#     --from-literal=WEBHOOK_SECRET=... --from-literal=ADMIN_TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: trailhook
data:
  trailhook.toml: |
    admin_listen = "0.0.0.0:8081"
    admin_token = "${ADMIN_TOKEN}"
    store = "${TRAILHOOK_STORE}"

    [sources.stripe]
    provider = "stripe"
    secret = "${WEBHOOK_SECRET}"

    [destinations.app]
    url = "http://app/webhooks"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trailhook
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: trailhook }
  template:
    metadata:
      labels: { app.kubernetes.io/name: trailhook }
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would add TRAILHOOK_* variables of its own.
      enableServiceLinks: false
      # The preStop wait, then `drain`, with time to spare.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: trailhook
          image: trailhook:0.1.0
          args: [serve, --config, /etc/trailhook/trailhook.toml, --log-format, json]
          envFrom:
            - secretRef: { name: trailhook }
          ports:
            - { name: hooks, containerPort: 8080 }
            - { name: admin, containerPort: 8081 }
          livenessProbe:
            httpGet: { path: /healthz, port: hooks }
            initialDelaySeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: hooks }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Requests keep coming until the load balancer has seen that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/trailhook, readOnly: true }
      volumes:
        - name: config
          configMap: { name: trailhook }
---
# Only the public port. Reach the admin port with `kubectl port-forward deploy/trailhook 8081`.
apiVersion: v1
kind: Service
metadata:
  name: trailhook
spec:
  selector: { app.kubernetes.io/name: trailhook }
  ports:
    - { name: hooks, port: 80, targetPort: hooks }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trailhook
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: trailhook }
