# Needs a Secret named msdgr, and your own image; see docs/guides/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: msdgr
spec:
  replicas: 2
  selector:
    matchLabels: {app: msdgr}
  # Scale to 0 before an upgrade that migrates the database; see docs/guides/deployment.md.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: msdgr}
    spec:
      # A Service named msdgr would otherwise set MSDGR_PORT to its own URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: msdgr}
      containers:
        - name: msdgr
          image: msdgr:VERSION
          envFrom:
            - secretRef: {name: msdgr}
          env:
            - {name: MSDGR_WORKERS, value: "2"}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # New calls keep coming until the Service has dropped the pod.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: temporary, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: msdgr
spec:
  selector: {app: msdgr}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: msdgr
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: msdgr}
