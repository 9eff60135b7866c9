# Control, one site of nodes, and DNS servers. ../examples/overlay shows how to make it yours.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bulkhead
resources: [namespace, control, site, dns]
configMapGenerator:
  - name: bulkhead-site
    literals:
      - BULKHEAD_CONTROL=https://bulkhead-control:8070
      - BULKHEAD_SITE=main
      # The address of the Service bulkhead-edge.
      - BULKHEAD_PUBLIC_IP=192.0.2.10
