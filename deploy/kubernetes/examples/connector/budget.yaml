apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bulkhead-connector
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: connector}
