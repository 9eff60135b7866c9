apiVersion: v1
kind: Service
metadata:
  name: bulkhead-dns
spec:
  type: LoadBalancer
  # Keeps resolvers' addresses, by which the nearest site is chosen.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata:
  name: bulkhead-dns-servers
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: bulkhead, app.kubernetes.io/component: dns}
