# One stage of nodes. ../site has two.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, budget.yaml]
