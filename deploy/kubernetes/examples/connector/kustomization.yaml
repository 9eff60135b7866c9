# Two connectors, for the namespace of a private origin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, budget.yaml]
images:
  - {name: bulkhead, newName: registry.example.com/bulkhead, newTag: v1}
configMapGenerator:
  - name: bulkhead-connector
    literals:
      - BULKHEAD_CONTROL=https://control.example.com:8070
      - BULKHEAD_ORIGIN=http://shop:3000
