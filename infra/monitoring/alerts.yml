# Prometheus alert rules for `fairlead run`. Replicas report the same gauges, so each rule takes the job as a whole.
groups:
  - name: fairlead
    rules:
      - alert: FairleadAbsent
        expr: absent(fairlead_dead_letters)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No fairlead is being scraped.
          description: It is down, or cannot read its store. No other alert of this group can fire meanwhile.

      - alert: FairleadStoreFaults
        expr: sum by (job, step) (rate(fairlead_faults_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Faults of the store, a queue, AWS or the process keep putting off {{ $labels.step }}.
          description: Nothing is lost, but work is late. The log has the cause.

      - alert: FairleadOutOfUse
        expr: max by (job, instance, part) (fairlead_out_of_use) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use its {{ $labels.part }}."
          description: The log and "fairlead status" have the cause.

      - alert: FairleadDeliveriesStuck
        expr: max by (job, status) (fairlead_stuck_deliveries) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries with the status {{ $labels.status }}: {{ $value }}."
          description: Health in the console and "fairlead status" have the reasons.

      - alert: FairleadInstancesStuck
        expr: max by (job, status) (fairlead_stuck_instances) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "Instances with the status {{ $labels.status }}: {{ $value }}."
          description: They lack a template or a cluster, or did not render. Health in the console has the reasons.

      - alert: FairleadBacklog
        expr: max by (job, queue) (min_over_time(fairlead_queued_messages[10m])) > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.queue }} queue has held over 1,000 messages for a quarter of an hour.
          description: Messages come faster than they are handled.

      - alert: FairleadRefusingEvents
        expr: sum by (job, code) (rate(fairlead_events_refused_total{code=~"Busy|Unavailable"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Events are refused as {{ $labels.code }}, through no fault of their publishers.
          description: The queue or the disk is full, or the queue cannot be written.

      - alert: FairleadSlowDeliveries
        expr: histogram_quantile(0.95, sum by (job, le) (rate(fairlead_event_to_delivery_seconds_bucket[10m]))) > 60
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: More than one delivery in twenty takes over a minute.
          description: Health in the console shows what waits.

      - alert: FairleadDeadLetters
        expr: max by (job) (fairlead_dead_letters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Dead letters wait: {{ $value }}."
          description: Remove the cause and replay them, or drop them, in the console or with "fairlead dlq".

      - alert: FairleadClusterNotReady
        expr: max by (job, cluster) (fairlead_cluster_ready) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Nothing can be delivered to {{ $labels.cluster }}.
          description: Its deliveries catch up when it returns. Health in the console has the reason.

      - alert: FairleadWatchFailing
        expr: max by (job, cluster) (fairlead_failing_watches) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A watch in {{ $labels.cluster }} fails.
          description: Rules do not hear of changes there. Health in the console has the reason.

      - alert: FairleadRulesRepositoryUnreadable
        expr: max by (job) (fairlead_rules_repository_unreadable) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The repository of rules cannot be read, so no push takes effect.
          description: The last good commit stays in force. "fairlead status" gives the cause.

      - alert: FairleadCatalogRejected
        expr: max by (job) (fairlead_catalog_rejected) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An edit of the rules has errors, and is not in force.
          description: The console and "fairlead status" list them.

      - alert: FairleadScriptSuspended
        expr: max by (job) (fairlead_suspended_scripts) > 0
        labels: { severity: warning }
        annotations:
          summary: A script or template keeps hitting its time limit.
          description: See "fairlead dlq list" for what it runs out on.

      - alert: FairleadApprovalWaiting
        expr: max by (job) (fairlead_approvals_waiting) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: An edit that deletes objects waits for approval.
          description: Approvals in the console has its diff.
