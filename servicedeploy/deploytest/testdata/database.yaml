apiVersion: v1
data:
  password: '[secret]'
immutable: true
kind: Secret
metadata:
  labels:
    app.kubernetes.io/instance: db
    app.kubernetes.io/managed-by: pulumi-servicedeploy
    app.kubernetes.io/name: db
    servicedeploy/version: "true"
  name: db-00000000
type: Opaque
