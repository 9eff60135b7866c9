apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, budget.yaml]
configMapGenerator:
  - name: bulkhead-control
    literals:
      - BULKHEAD_TLS_NAME=bulkhead-control
