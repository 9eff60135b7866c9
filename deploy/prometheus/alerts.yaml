# Alerts for Bulkhead. They expect the job names of machines.yaml or kubernetes.yaml.
# Every control exports the same figures for the fleet, hence max and min.
groups:
  - name: bulkhead-control
    rules:
      - alert: BulkheadControlDown
        expr: absent(bulkhead_control_tenants)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No control can be scraped, or none can read its database."
          description: >-
            Tenants are served, but changes and certificates wait. Read control's log, and check the database
            and Prometheus' token. See docs/backup.md if the database is lost.
      - alert: BulkheadTargetDown
        expr: up{job=~"bulkhead-.+"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} cannot be scraped."
          description: >-
            Check that it runs. A node refuses Prometheus' token once control has been away for an hour, and
            serves on.
      - alert: BulkheadNodesLost
        expr: max by (site, state) (bulkhead_control_nodes{state=~"dead|unfit"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} has {{ $value }} {{ $labels.state }} nodes."
          description: >-
            `bulkhead status` names them. Changes wait at a stage with no live node, so `bulkhead forget` one
            that is gone for good.
      - alert: BulkheadDrainForgotten
        expr: max by (site) (bulkhead_control_nodes_drained) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "Site {{ $labels.site }} has had drained nodes for 4 hours."
          description: >-
            If the maintenance is over, run `bulkhead drain --undo` with the node or the site.
      - alert: BulkheadRolloutStuck
        expr: max(bulkhead_control_rollouts_rolling) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Changes have been on their way for an hour without a break."
          description: >-
            `bulkhead status` says which stage holds them up. If they are only many, lengthen this alert.
      - alert: BulkheadIncidentOpen
        expr: max(bulkhead_control_incidents_open) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An incident has been open for 30 minutes."
          description: >-
            `bulkhead incidents --open` shows the tenant and the evidence. See docs/isolation.md.
      - alert: BulkheadFilesNotApplied
        expr: bulkhead_control_files_with_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot apply {{ $value }} tenant files."
          description: >-
            Their last good versions serve on. `bulkhead status` gives the file and the line.
      - alert: BulkheadDomainsInTrouble
        expr: max(bulkhead_control_domains_in_trouble) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} domains need someone to act."
          description: >-
            `bulkhead certs` says what each needs. See docs/domains.md.
      - alert: BulkheadCertificateExpiring
        expr: min(bulkhead_control_certificate_soonest_expiry_timestamp_seconds) - time() < 2 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "A certificate in service has under two days left."
          description: >-
            `bulkhead certs` names it, and says why it was not renewed. A tenant's own certificate must be
            applied again.
      - alert: BulkheadBackupStale
        expr: time() - max(bulkhead_control_last_backup_timestamp_seconds) > 2 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "There has been no backup for two days."
          description: >-
            Run `bulkhead backup`, and look for "a scheduled backup failed" in control's log. See
            docs/backup.md.
      - alert: BulkheadDrillOverdue
        expr: time() - max(bulkhead_control_last_drill_timestamp_seconds) > 30 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "No drill has passed in 30 days."
          description: >-
            Run one with `bulkhead drill NAME --record`. See docs/drills.md.

  - name: bulkhead-nodes
    rules:
      - alert: BulkheadNodeNotReady
        expr: bulkhead_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 10 minutes."
          description: >-
            It has no usable worker, or is still on its first import. Read its log, and run `bulkhead status`
            at its admin address.
      - alert: BulkheadServerErrors
        expr: |
          sum by (instance) (rate(bulkhead_requests_total{class="5xx"}[5m]))
            > 0.05 * sum by (instance) (rate(bulkhead_requests_total[5m])) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the responses of {{ $labels.instance }} are 5xx."
          description: >-
            If the dashboard's edge errors have not risen, origins send them. Otherwise `bulkhead status
            TENANT` at the node gives the cause.
      - alert: BulkheadRequestsTurnedAway
        expr: sum by (instance, cause) (rate(bulkhead_edge_errors_total{status="503"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} itself answers 503, for {{ $labels.cause }}."
          description: >-
            docs/http.md explains each cause. For connection_limit_reached, add nodes or limit the heaviest
            tenant.
      - alert: BulkheadProcessesRestarting
        expr: sum by (instance, role) (increase(bulkhead_process_restarts_total{role!="cell"}[15m])) > 5
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps replacing its {{ $labels.role }} processes."
          description: >-
            Its log says why each ended, and which tenants it served. Check the node's memory, and `bulkhead
            incidents`.
      - alert: BulkheadTenantsFailToLoad
        expr: increase(bulkhead_tenant_loads_total{result="failed"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to load tenants."
          description: >-
            Damaged images heal by themselves, so check its disk and that it reaches control. See
            docs/recovery.md.
      - alert: BulkheadSandboxDefenceMissing
        expr: bulkhead_sandbox_defence == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sandboxes on {{ $labels.instance }} lack {{ $labels.defence }}."
          description: >-
            The kernel or the container's seccomp profile does not allow it. `bulkhead status` at the node
            says why. See docs/sandbox.md.
      - alert: BulkheadTunnelHasNoConnector
        expr: rate(bulkhead_tunnel_opens_total{result="no_connector"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has requests for a tunnel with no connector."
          description: >-
            Check that `bulkhead connect` runs beside the origin, that its token stands, and that it can reach
            this node. See docs/tunnels.md.

  - name: bulkhead-dns
    rules:
      - alert: BulkheadOnStandby
        expr: max(bulkhead_dns_on_standby) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "DNS sends critical tenants to the standby fleet."
          description: >-
            A DNS server finds no ordinary node healthy, so other tenants are down. If a change did it, run
            `bulkhead rollback --all --to TIME`. DNS goes back by itself. See docs/standby.md.
      # A site that is drained whole may be switched off.
      - alert: BulkheadSiteDown
        expr: |
          max by (site, ring) (bulkhead_dns_site_healthy_nodes) == 0
            and max by (site, ring) (bulkhead_dns_site_nodes) > 0
            unless on (site) max by (site) (bulkhead_control_nodes_drained)
              >= sum by (site) (max by (site, state) (bulkhead_control_nodes))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No DNS server finds a healthy node in {{ $labels.site }} ({{ $labels.ring }})."
          description: >-
            Its clients go to other sites, if there are any, so watch their load. If the nodes run, check that
            DNS servers can reach their --public-ip or --probe.
      # A site that is drained or dead sheds everything, and has no load.
      - alert: BulkheadSiteShedding
        expr: max by (site) (bulkhead_dns_site_shed and bulkhead_dns_site_load > 0) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} sends {{ $value | humanizePercentage }} of its traffic elsewhere."
          description: >-
            It is offered more than it can serve. Add nodes, or correct their --capacity. See
            docs/steering.md.
      # Without this, the loss of all would only silence the alerts above.
      - alert: BulkheadDNSDown
        expr: |
          max(bulkhead_control_dns_servers{state="dead"}) > 0
            unless max(bulkhead_control_dns_servers{state="live"}) > 0
            unless max(up{job="bulkhead-dns"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No DNS server calls control, or can be scraped."
          description: >-
            Unless only their way to both is cut, no tenant's name resolves. Start one: it answers from its
            disk. See docs/dns.md.
      - alert: BulkheadDNSServersLost
        expr: max(bulkhead_control_dns_servers{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} DNS servers have stopped calling control."
          description: >-
            `bulkhead status` names them. `bulkhead forget` one that is gone for good, and take it out of the
            delegation.
      - alert: BulkheadDNSFleetStale
        expr: bulkhead_dns_control_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not heard from control for 10 minutes."
          description: >-
            It still probes and answers, but learns of no new node, drain or challenge. Its log says why.
      - alert: BulkheadDNSFleetUnsaved
        expr: bulkhead_dns_fleet_saved == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save the fleet."
          description: >-
            After a restart with control down it would answer from an old list of nodes, or none. Check its
            disk.
