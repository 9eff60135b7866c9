apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../node]
nameSuffix: -main
labels:
  - pairs: {bulkhead/stage: "1"}
    includeSelectors: true
replicas:
  - {name: bulkhead-node, count: 3}
