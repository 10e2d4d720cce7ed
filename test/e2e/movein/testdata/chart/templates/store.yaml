{{- define "selector" }}{app.kubernetes.io/name: store, app.kubernetes.io/instance: {{ .Release.Name }} }{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {{ include "selector" . }} }
  template:
    metadata: {labels: {{ include "selector" . }} }
    spec:
      serviceAccountName: web
      containers:
        - name: store
          image: localhost:5000/app:1
          ports: [{name: web, containerPort: 3000}]
          env: [{name: MESSAGE, value: old}, {name: DROPPED, value: "yes"}]
          readinessProbe: {httpGet: {path: /healthz, port: web}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {{ include "selector" . }}
  ports: [{name: web, port: 80, targetPort: web}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web-budget}
spec: {minAvailable: 1, selector: {matchLabels: {{ include "selector" . }} } }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web-scaler}
spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules: [{http: {paths: [{path: /*, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {user: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unused}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{ .Release.Namespace }}}
