# Eagle-RAG beside your own PostgreSQL, Redis, Milvus and S3. docs/deployment.md makes the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: eagle-rag
data:
  EAGLE_RAG_INDEX__URL: http://milvus:19530
  EAGLE_RAG_STORAGE__URL: s3://eagle-rag
  EAGLE_RAG_SERVER__ALLOWED_HOSTS: "[eagle-rag]"
  EAGLE_RAG_URLS__CHROMIUM_SANDBOX: "false"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: eagle-rag-migrate
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: migrate
          image: eagle-rag:0.1.0
          args: [migrate, --wait, "300"]
          envFrom: [{configMapRef: {name: eagle-rag}}, {secretRef: {name: eagle-rag}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources:
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: eagle-rag-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: eagle-rag-api}
  template:
    metadata:
      labels: {app: eagle-rag-api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would add variables that start with EAGLE_RAG_
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: eagle-rag:0.1.0
          envFrom: [{configMapRef: {name: eagle-rag}}, {secretRef: {name: eagle-rag}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports: [{containerPort: 8000}]
          startupProbe:
            httpGet: {path: /health/live, port: 8000}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /health/live, port: 8000}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: 8000}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: eagle-rag
spec:
  selector: {app: eagle-rag-api}
  ports: [{port: 80, targetPort: 8000}]
---
# Four processes for all queues. For a pool of its own, copy this with `-Q pixelrag_queue`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: eagle-rag-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: eagle-rag-worker}
  template:
    metadata:
      labels: {app: eagle-rag-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: eagle-rag:0.1.0
          args: [worker, -c, "4"]
          envFrom: [{configMapRef: {name: eagle-rag}}, {secretRef: {name: eagle-rag}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          livenessProbe:
            exec: {command: [eagle-rag, worker, --check]}
            initialDelaySeconds: 60
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests: {cpu: "4", memory: 3Gi}
            limits: {memory: 6Gi}
