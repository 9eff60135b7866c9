# A standby fleet with its own DNS servers, for another cluster and provider.
# Without BULKHEAD_STANDBY it is a further ordinary site.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bulkhead-standby
resources: [../../base/namespace, ../../base/site, ../../base/dns]
images:
  - {name: bulkhead, newName: registry.example.com/bulkhead, newTag: v1}
configMapGenerator:
  - name: bulkhead-site
    literals:
      - BULKHEAD_CONTROL=https://control.example.com:8070
      - BULKHEAD_SITE=standby
      - BULKHEAD_PUBLIC_IP=198.51.100.10
      - BULKHEAD_CAPACITY=10000
      - BULKHEAD_STANDBY=24h
  - name: bulkhead-dns
    behavior: merge
    literals:
      - BULKHEAD_DOMAIN=edge.example.com
      # Give the first site the same list.
      - BULKHEAD_NS=a.ns.edge.example.com=192.0.2.53,b.ns.edge.example.com=198.51.100.53
patches:
  # The addresses above, which you have reserved. Many providers want an annotation instead.
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: bulkhead-edge}
      spec: {loadBalancerIP: 198.51.100.10}
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: bulkhead-dns}
      spec: {loadBalancerIP: 198.51.100.53}
