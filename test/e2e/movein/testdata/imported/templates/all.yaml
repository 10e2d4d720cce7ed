{{- $selector := printf "{app.kubernetes.io/name: store, app.kubernetes.io/instance: %s}" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {{ $selector }}}
spec:
  replicas: 2
  selector: {matchLabels: {{ $selector }}}
  template:
    metadata: {labels: {{ $selector }}}
    spec:
      serviceAccountName: web
      containers:
        - name: server
          image: localhost:5000/app:1
          ports: [{name: web, containerPort: 3000}]
          envFrom: [{configMapRef: {name: greeting}}]
          env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]
          readinessProbe: {httpGet: {path: /healthz, port: web}, periodSeconds: 1}
          volumeMounts: [{name: files, mountPath: /etc/files}]
      volumes: [{name: files, configMap: {name: pages}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {{ $selector }}, ports: [{port: 80, targetPort: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {selector: {{ $selector }}, ports: [{port: 80, targetPort: web}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: greeting}
data: {MESSAGE: hello}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pages}
data: {about: "about us"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: wipe, annotations: {helm.sh/hook: pre-delete}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: wipe, image: "localhost:5000/app:1", command: [/bin/app, exit, "0"]}]}}}
