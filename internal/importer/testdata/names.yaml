# Objects whose names would clash in Pulumi, and a ConfigMap that the library would refuse.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web-api, namespace: a}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-api, namespace: b}
spec:
  selector: {matchLabels: {app: web-api}}
  template:
    metadata: {labels: {app: web-api}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web-api, namespace: b}
spec: {selector: {app: web-api}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: b}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-2, namespace: b}
spec:
  selector: {matchLabels: {app: web-2}}
  template:
    metadata: {labels: {app: web-2}}
    spec: {containers: [{name: app, image: "app:1", envFrom: [{configMapRef: {name: flags}}]}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flags, namespace: b, annotations: {pulumi.com/autonamed: "true"}}
data: {A: b}
