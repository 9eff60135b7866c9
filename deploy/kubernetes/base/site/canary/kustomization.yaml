apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../node]
nameSuffix: -canary
labels:
  - pairs: {bulkhead/stage: "0"}
    includeSelectors: true
replicas:
  - {name: bulkhead-node, count: 2}
