apiVersion: v1
kind: Service
metadata:
  name: bulkhead-control
spec:
  selector: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: control}
  ports:
    - {name: admin, port: 8070, targetPort: admin}
