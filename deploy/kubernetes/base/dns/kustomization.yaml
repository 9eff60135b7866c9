apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, services.yaml, budget.yaml]
configMapGenerator:
  - name: bulkhead-dns
    literals:
      - BULKHEAD_DOMAIN=edge.example.com
      # The address of the Service bulkhead-dns.
      - BULKHEAD_NS=a.ns.edge.example.com=192.0.2.53
