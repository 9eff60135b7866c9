# A Prometheus configuration for the manifests. The alerts know the jobs by these names.
rule_files: [alerts.yaml]
global: {scrape_interval: 15s, evaluation_interval: 15s}
scrape_configs:
  - job_name: bulkhead-control
    # From: bulkhead token create prometheus --scope read-only
    authorization: {credentials_file: /etc/prometheus/bulkhead-token}
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [bulkhead]}}
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
        regex: bulkhead;control;admin
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
  - job_name: bulkhead-node
    authorization: {credentials_file: /etc/prometheus/bulkhead-token}
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [bulkhead]}}
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
        regex: bulkhead;node;admin
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
  - job_name: bulkhead-dns
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [bulkhead]}}
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
        regex: bulkhead;dns;health
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
