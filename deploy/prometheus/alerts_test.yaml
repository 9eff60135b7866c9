# promtool test rules alerts_test.yaml. Its clock starts at 0, so earlier times are negative.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: nothing ever fires in a well fleet, with its restarts and short troubles
    interval: 1m
    input_series:
      - {series: 'bulkhead_control_tenants{job="bulkhead-control",instance="c1"}', values: 10x90}
      - {series: 'up{job="bulkhead-node",instance="n1"}', values: 1x20 0 0 1x70}
      - {series: 'up{job="other",instance="x"}', values: 0x90}
      - {series: 'bulkhead_control_nodes{job="bulkhead-control",instance="c1",site="ams",state="live"}', values: 5x90}
      - {series: 'bulkhead_control_nodes{job="bulkhead-control",instance="c1",site="ams",state="dead"}', values: 0x20 1 1 0x70}
      - {series: 'bulkhead_control_nodes_drained{job="bulkhead-control",instance="c1",site="ams"}', values: 1x90}
      - {series: 'bulkhead_control_rollouts_rolling{job="bulkhead-control",instance="c1"}', values: 1x40 0 1x48}
      - {series: 'bulkhead_control_incidents_open{job="bulkhead-control",instance="c1"}', values: 1x10 0x80}
      - {series: 'bulkhead_control_files_with_problems{job="bulkhead-control",instance="c1"}', values: 0x90}
      - {series: 'bulkhead_control_domains_in_trouble{job="bulkhead-control",instance="c1"}', values: 0x90}
      - {series: 'bulkhead_control_certificate_soonest_expiry_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: 2592000x90}
      - {series: 'bulkhead_control_last_backup_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: -86400x90}
      - {series: 'bulkhead_control_last_drill_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: -864000x90}
      - {series: 'bulkhead_control_dns_servers{job="bulkhead-control",instance="c1",state="live"}', values: 2x90}
      - {series: 'bulkhead_control_dns_servers{job="bulkhead-control",instance="c1",state="dead"}', values: 0x90}
      - {series: 'bulkhead_ready{job="bulkhead-node",instance="n1"}', values: 0 0 1x88}
      - {series: 'bulkhead_requests_total{job="bulkhead-node",instance="n1",class="2xx"}', values: 0+60000x90}
      - {series: 'bulkhead_requests_total{job="bulkhead-node",instance="n1",class="5xx"}', values: 0+600x90}
      - {series: 'bulkhead_requests_total{job="bulkhead-node",instance="idle",class="5xx"}', values: 0+1x90}
      - {series: 'bulkhead_edge_errors_total{job="bulkhead-node",instance="n1",status="404",cause="destination_not_found"}', values: 0+600x90}
      - {series: 'bulkhead_process_restarts_total{job="bulkhead-node",instance="n1",role="worker",index="0"}', values: 0x20 8x70}
      - {series: 'bulkhead_process_restarts_total{job="bulkhead-node",instance="n1",role="cell",index="8"}', values: 0+1x90}
      - {series: 'bulkhead_tenant_loads_total{job="bulkhead-node",instance="n1",result="failed"}', values: 0x20 1x70}
      - {series: 'bulkhead_sandbox_defence{job="bulkhead-node",instance="n1",defence="landlock"}', values: 1x90}
      - {series: 'bulkhead_tunnel_opens_total{job="bulkhead-node",instance="n1",result="no_connector"}', values: 0x20 9x70}
      - {series: 'bulkhead_dns_on_standby{job="bulkhead-dns",instance="d1"}', values: 0x90}
      - {series: 'bulkhead_dns_site_nodes{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 5x90}
      - {series: 'bulkhead_dns_site_healthy_nodes{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 4x90}
      - {series: 'bulkhead_dns_site_shed{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 0x20 0.4x5 0x65}
      - {series: 'bulkhead_dns_site_load{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 0.7x90}
      # fra is drained, and switched off for four minutes.
      - {series: 'bulkhead_control_nodes_drained{job="bulkhead-control",instance="c1",site="fra"}', values: 2x90}
      - {series: 'bulkhead_control_nodes{job="bulkhead-control",instance="c1",site="fra",state="live"}', values: 2x20 0x3 2x65}
      - {series: 'bulkhead_control_nodes{job="bulkhead-control",instance="c1",site="fra",state="dead"}', values: 0x20 2x3 0x65}
      - {series: 'bulkhead_dns_site_nodes{job="bulkhead-dns",instance="d1",site="fra",ring="primary"}', values: 2x90}
      - {series: 'bulkhead_dns_site_healthy_nodes{job="bulkhead-dns",instance="d1",site="fra",ring="primary"}', values: 2x20 0x3 2x65}
      - {series: 'bulkhead_dns_site_shed{job="bulkhead-dns",instance="d1",site="fra",ring="primary"}', values: 1x90}
      - {series: 'bulkhead_dns_site_load{job="bulkhead-dns",instance="d1",site="fra",ring="primary"}', values: 0x90}
      - {series: 'bulkhead_dns_control_age_seconds{job="bulkhead-dns",instance="d1"}', values: 5x90}
      - {series: 'bulkhead_dns_fleet_saved{job="bulkhead-dns",instance="d1"}', values: 1x90}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[90m])
        eval_time: 90m
        exp_samples: []

  - name: control is down
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: &firing group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="BulkheadControlDown"}', value: 1}

  - name: everything else is wrong
    interval: 1m
    input_series:
      - {series: 'bulkhead_control_tenants{job="bulkhead-control",instance="c1"}', values: 10x250}
      - {series: 'up{job="bulkhead-node",instance="n1"}', values: 0x90}
      - {series: 'bulkhead_control_nodes{job="bulkhead-control",instance="c1",site="ams",state="dead"}', values: 2x90}
      - {series: 'bulkhead_control_nodes_drained{job="bulkhead-control",instance="c1",site="ams"}', values: 1x250}
      - {series: 'bulkhead_control_rollouts_rolling{job="bulkhead-control",instance="c1"}', values: 1x90}
      - {series: 'bulkhead_control_incidents_open{job="bulkhead-control",instance="c1"}', values: 1x90}
      - {series: 'bulkhead_control_files_with_problems{job="bulkhead-control",instance="c1"}', values: 1x90}
      - {series: 'bulkhead_control_domains_in_trouble{job="bulkhead-control",instance="c1"}', values: 3x90}
      - {series: 'bulkhead_control_certificate_soonest_expiry_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: 86400x90}
      - {series: 'bulkhead_control_last_backup_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: -200000x90}
      - {series: 'bulkhead_control_last_drill_timestamp_seconds{job="bulkhead-control",instance="c1"}', values: -3000000x90}
      - {series: 'bulkhead_ready{job="bulkhead-node",instance="n1"}', values: 0x90}
      - {series: 'bulkhead_requests_total{job="bulkhead-node",instance="n1",class="5xx"}', values: 0+600x90}
      - {series: 'bulkhead_requests_total{job="bulkhead-node",instance="n1",class="2xx"}', values: 0+6000x90}
      - {series: 'bulkhead_edge_errors_total{job="bulkhead-node",instance="n1",status="503",cause="connection_limit_reached"}', values: 0+600x90}
      - {series: 'bulkhead_process_restarts_total{job="bulkhead-node",instance="n1",role="worker",index="0"}', values: 0+1x90}
      - {series: 'bulkhead_tenant_loads_total{job="bulkhead-node",instance="n1",result="failed"}', values: 0+1x90}
      - {series: 'bulkhead_sandbox_defence{job="bulkhead-node",instance="n1",defence="landlock"}', values: 0x90}
      - {series: 'bulkhead_tunnel_opens_total{job="bulkhead-node",instance="n1",result="no_connector"}', values: 0+5x90}
      - {series: 'bulkhead_dns_on_standby{job="bulkhead-dns",instance="d1"}', values: 1x90}
      - {series: 'bulkhead_dns_site_healthy_nodes{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 0x90}
      - {series: 'bulkhead_dns_site_nodes{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 5x90}
      - {series: 'bulkhead_dns_site_shed{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 0.3x90}
      - {series: 'bulkhead_dns_site_load{job="bulkhead-dns",instance="d1",site="ams",ring="primary"}', values: 0.9x90}
      - {series: 'bulkhead_control_dns_servers{job="bulkhead-control",instance="c1",state="dead"}', values: 1x90}
      - {series: 'bulkhead_dns_control_age_seconds{job="bulkhead-dns",instance="d1"}', values: 0+60x90}
      - {series: 'bulkhead_dns_fleet_saved{job="bulkhead-dns",instance="d1"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="BulkheadTargetDown"}', value: 1}
          - {labels: '{alertname="BulkheadNodesLost"}', value: 1}
          - {labels: '{alertname="BulkheadRolloutStuck"}', value: 1}
          - {labels: '{alertname="BulkheadIncidentOpen"}', value: 1}
          - {labels: '{alertname="BulkheadFilesNotApplied"}', value: 1}
          - {labels: '{alertname="BulkheadDomainsInTrouble"}', value: 1}
          - {labels: '{alertname="BulkheadCertificateExpiring"}', value: 1}
          - {labels: '{alertname="BulkheadBackupStale"}', value: 1}
          - {labels: '{alertname="BulkheadDrillOverdue"}', value: 1}
          - {labels: '{alertname="BulkheadNodeNotReady"}', value: 1}
          - {labels: '{alertname="BulkheadServerErrors"}', value: 1}
          - {labels: '{alertname="BulkheadRequestsTurnedAway"}', value: 1}
          - {labels: '{alertname="BulkheadProcessesRestarting"}', value: 1}
          - {labels: '{alertname="BulkheadTenantsFailToLoad"}', value: 1}
          - {labels: '{alertname="BulkheadSandboxDefenceMissing"}', value: 1}
          - {labels: '{alertname="BulkheadTunnelHasNoConnector"}', value: 1}
          - {labels: '{alertname="BulkheadOnStandby"}', value: 1}
          - {labels: '{alertname="BulkheadSiteDown"}', value: 1}
          - {labels: '{alertname="BulkheadSiteShedding"}', value: 1}
          - {labels: '{alertname="BulkheadDNSDown"}', value: 1}
          - {labels: '{alertname="BulkheadDNSServersLost"}', value: 1}
          - {labels: '{alertname="BulkheadDNSFleetStale"}', value: 1}
          - {labels: '{alertname="BulkheadDNSFleetUnsaved"}', value: 1}
      # All series but the drain have ended by now.
      - expr: *firing
        eval_time: 241m
        exp_samples:
          - {labels: '{alertname="BulkheadDrainForgotten"}', value: 1}
    alert_rule_test:
      - alertname: BulkheadSiteShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, site: ams}
            exp_annotations:
              summary: Site ams sends 30% of its traffic elsewhere.
              description: It is offered more than it can serve. Add nodes, or correct their --capacity. See docs/steering.md.
