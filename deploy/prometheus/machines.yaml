# A Prometheus configuration for the systemd units. The alerts know the jobs by these names.
# Give targets no label named site: control and DNS servers export their own.
rule_files: [alerts.yaml]
global: {scrape_interval: 15s, evaluation_interval: 15s}
scrape_configs:
  - job_name: bulkhead-control
    scheme: https
    tls_config: {ca_file: /etc/bulkhead/control-ca.pem}
    # From: bulkhead token create prometheus --scope read-only
    authorization: {credentials_file: /etc/prometheus/bulkhead-token}
    static_configs:
      - targets: ["control.example.com:8070"]
  # A node's --admin is plain HTTP, so keep it on a private network. List `bulkhead run` here.
  - job_name: bulkhead-node
    authorization: {credentials_file: /etc/prometheus/bulkhead-token}
    static_configs:
      - targets: ["10.0.0.10:8071", "10.0.0.11:8071"]
  - job_name: bulkhead-dns
    static_configs:
      - targets: ["10.0.0.53:8082"]
