apiVersion: v1
kind: Service
metadata:
  name: bulkhead-edge
spec:
  type: LoadBalancer
  # Keeps clients' addresses, which rules, rate limits and logs need.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: https}
---
# Gives each node the name in its --peer.
apiVersion: v1
kind: Service
metadata:
  name: bulkhead-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: node}
  ports:
    - {name: peer, port: 7000, targetPort: peer}
