# Two replicas on a Redis or Valkey of your own. See docs/replicas.md.
# Set the image and public_url, and then:
#   kubectl create secret generic mcpproxy --from-literal=API_KEY=... --from-literal=REDIS_URL=redis://...
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: mcpproxy
data:
  mcpproxy.yaml: |
    server:
      name: example
      listen: 0.0.0.0:8080
      # After SIGTERM, time for the Service and the ingress to drop the pod.
      drain_delay: 10s
      # The names that clients may use: the ingress's, and the Service's. Probes need neither.
      public_url: https://mcp.example.com/mcp
      allowed_hosts: [mcpproxy, "mcpproxy.*.svc", "mcpproxy.*.svc.cluster.local"]

    secrets:
      api_key: {env: API_KEY}
      redis_url: {env: REDIS_URL}

    auth:
      api_keys:
        demo: {key: "${{ secrets.api_key }}"}

    store:
      redis: ${{ secrets.redis_url }}

    methods:
      example/count:
        description: Count this caller's calls, whichever replica takes them
        rate_limit: {requests: 100, per: 1m}
        steps:
          - {state: {incr: calls}, as: calls}
        respond: {calls: "${{ calls }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcpproxy
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: mcpproxy}
  template:
    metadata:
      labels: {app: mcpproxy}
    spec:
      # The drain_delay, the 35 s that running calls get, and a margin.
      terminationGracePeriodSeconds: 55
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mcpproxy
          # Built from the Dockerfile at the root of this repository.
          image: registry.example.com/mcpproxy:latest
          ports:
            - {name: mcp, containerPort: 8080}
          envFrom:
            - secretRef: {name: mcpproxy}
          volumeMounts:
            # With no subPath, a change to the ConfigMap reaches the pod and reloads it.
            - {name: config, mountPath: /etc/mcpproxy, readOnly: true}
            # Unused while the store is Redis. Without that, state is here, and lasts as long as the pod.
            - {name: state, mountPath: /var/lib/mcpproxy}
          readinessProbe:
            httpGet: {path: /readyz, port: mcp}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: mcp}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: mcpproxy}
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: mcpproxy
spec:
  selector: {app: mcpproxy}
  ports:
    - {name: mcp, port: 8080, targetPort: mcp}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcpproxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: mcpproxy}
