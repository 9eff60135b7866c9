# The first site. Any flag can be added to a ConfigMap, as its BULKHEAD_ variable.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bulkhead
resources: [../../base]
images:
  - {name: bulkhead, newName: registry.example.com/bulkhead, newTag: v1}
configMapGenerator:
  - name: bulkhead-site
    behavior: merge
    literals:
      - BULKHEAD_SITE=ams
      - BULKHEAD_PUBLIC_IP=192.0.2.10
      - BULKHEAD_LOCATION=52.37,4.90
      - BULKHEAD_CAPACITY=10000
  - name: bulkhead-dns
    behavior: merge
    literals:
      - BULKHEAD_DOMAIN=edge.example.com
      # Every server of the zone, with commas between, as its parent lists them.
      - BULKHEAD_NS=a.ns.edge.example.com=192.0.2.53
  - name: bulkhead-control
    behavior: merge
    literals:
      - BULKHEAD_TLS_NAME=bulkhead-control,control.example.com
patches:
  # Addresses that you have reserved. Many providers want an annotation instead.
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: bulkhead-edge, namespace: bulkhead}
      spec: {loadBalancerIP: 192.0.2.10}
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: bulkhead-dns, namespace: bulkhead}
      spec: {loadBalancerIP: 192.0.2.53}
  # Only for other sites and connectors, which reach it as control.example.com.
  - patch: |
      apiVersion: v1
      kind: Service
      metadata: {name: bulkhead-control, namespace: bulkhead}
      spec: {type: LoadBalancer, loadBalancerSourceRanges: [198.51.100.0/24]}
