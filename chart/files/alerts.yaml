# The chart fills in SILENT_AFTER_SECONDS. The labels job and node come from its PodMonitor.
rules:
  # A rule that goes blind resolves no alert.
  - alert: BilgeCriticalLeak
    expr: >-
      max by (job, node, rule) (bilge_findings{job=~"bilge-(agent|controller)", severity="critical"}) > 0
      or max by (job, node, rule) (bilge_stale_findings{job=~"bilge-(agent|controller)", severity="critical"})
    for: 5m
    labels: { severity: critical }
    annotations:
      summary: '{{ $labels.rule }} found a critical leak {{ with $labels.node }}on {{ . }}{{ else }}in the cluster{{ end }}'
      description: '{{ if eq $labels.rule "node-pressure" }}{{ with printf "bilge_limit_top_holder{job=%q,node=%q,short=%q}" $labels.job $labels.node "true" | query }}The top holder is {{ . | first | label "holder" }}. {{ end }}{{ end }}For its cause and remedy: bilge scan --rule {{ $labels.rule }}'
  - alert: BilgeLeak
    expr: >-
      max by (job, node, rule) (bilge_findings{job=~"bilge-(agent|controller)", severity="warning"}) > 0
      or max by (job, node, rule) (bilge_stale_findings{job=~"bilge-(agent|controller)", severity="warning"})
    for: 30m
    labels: { severity: warning }
    annotations:
      summary: '{{ $labels.rule }} found a leak {{ with $labels.node }}on {{ . }}{{ else }}in the cluster{{ end }}'
      description: '{{ if eq $labels.rule "node-pressure" }}{{ with printf "bilge_limit_top_holder{job=%q,node=%q,short=%q}" $labels.job $labels.node "true" | query }}The top holder is {{ . | first | label "holder" }}. {{ end }}{{ end }}For its cause and remedy: bilge scan --rule {{ $labels.rule }}'
  - alert: BilgeLimitRunsOut
    expr: >-
      min by (job, node, namespace, limit) (bilge_limit_exhaustion_timestamp_seconds{job=~"bilge-(agent|controller)"})
      - time() < 4 * 3600
    for: 10m
    labels: { severity: critical }
    annotations:
      summary: '{{ $labels.limit }}{{ with $labels.node }} on {{ . }}{{ end }}{{ with $labels.namespace }} in {{ . }}{{ end }} is forecast to run out within 4 hours'
      description: '{{ with printf "bilge_limit_top_holder{job=%q,node=%q,limit=%q}" $labels.job $labels.node $labels.limit | query }}Its top holder is {{ . | first | label "holder" }}. {{ end }}For the finding that drives it: bilge scan'
  - alert: BilgeLimitFilling
    expr: >-
      min by (job, node, namespace, limit) (bilge_limit_exhaustion_timestamp_seconds{job=~"bilge-(agent|controller)"})
      - time() < 72 * 3600
    for: 1h
    labels: { severity: warning }
    annotations:
      summary: '{{ $labels.limit }}{{ with $labels.node }} on {{ . }}{{ end }}{{ with $labels.namespace }} in {{ . }}{{ end }} is forecast to run out within 3 days'
      description: '{{ with printf "bilge_limit_top_holder{job=%q,node=%q,limit=%q}" $labels.job $labels.node $labels.limit | query }}Its top holder is {{ . | first | label "holder" }}. {{ end }}For the finding that drives it: bilge scan'
  # One source that fails blinds many rules, so there is one alert a daemon.
  - alert: BilgeRulesBlind
    expr: sum by (job, node) (bilge_rule_status{job=~"bilge-(agent|controller)", status=~"blind|skipped"}) > 0
    for: 30m
    labels: { severity: warning }
    annotations:
      summary: '{{ $value }} of the rules cannot run {{ with $labels.node }}on {{ . }}{{ else }}in the cluster{{ end }}'
      description: 'Their leaks would go unseen. For the source that fails: bilge scan'
  # A counter's series starts with the first failure, which increase() alone would miss.
  - alert: BilgeActionFailed
    expr: >-
      sum by (job, node, action) (
        increase(bilge_steps_total{outcome="failed"}[30m]) > 0
        or (bilge_steps_total{outcome="failed"} unless last_over_time(bilge_steps_total{outcome="failed"}[1h] offset 30m))
      )
    labels: { severity: warning }
    annotations:
      summary: '{{ $labels.action }} failed {{ with $labels.node }}on {{ . }}{{ else }}in the cluster{{ end }}'
      description: 'For the reason: kubectl get events -A --field-selector reason=ReclaimFailed'
  - alert: BilgeReportNotWritten
    expr: sum by (job, node) (increase(bilge_publish_failures_total[15m])) > 0
    for: 30m
    labels: { severity: warning }
    annotations:
      summary: 'The report of {{ with $labels.node }}{{ . }}{{ else }}the cluster{{ end }} cannot be written'
      description: "bilge scan and bilge ui do not show what this daemon sees. The daemon's log has the reason."
  - alert: BilgeAgentSilent
    needs: agent
    expr: >-
      max by (job, node) (up{job="bilge-agent"})
      unless max by (job, node) (time() - bilge_report_timestamp_seconds{job="bilge-agent"} < SILENT_AFTER_SECONDS)
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: 'The agent on {{ $labels.node }} is down, or takes no readings'
      description: 'Leaks on that node would go unseen. To look now: bilge scan --node {{ $labels.node }}'
  # An agent that never started is no target of Prometheus. A node that has just joined has the 15 minutes.
  - alert: BilgeAgentMissing
    needs: agent
    expr: >-
      max by (job, node) (bilge_agent_heartbeat_timestamp_seconds{job="bilge-controller"})
      unless on (node) up{job="bilge-agent"}
      and on () up{job="bilge-agent"}
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: 'No agent runs on {{ $labels.node }}'
      description: "Leaks on that node would go unseen. See the DaemonSet's Events and pods. To look now: bilge scan --node {{ $labels.node }}"
  - alert: BilgeAgentsUnknown
    needs: agent
    expr: min by (job) (bilge_agents_known{job="bilge-controller"}) == 0
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: The controller cannot tell which nodes are meant to have an agent
      description: "A node without one would raise no alert. The controller's log has the reason."
  - alert: BilgeNoAgents
    needs: agent
    expr: absent(up{job="bilge-agent"})
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: No agent is scraped
      description: "Either none runs, or Prometheus does not select the PodMonitor. See the DaemonSet's Events."
  - alert: BilgeNoLeader
    needs: controller
    expr: absent(bilge_leader{job="bilge-controller"} == 1)
    for: 10m
    labels: { severity: warning }
    annotations:
      summary: No controller holds the Lease
      description: "The cluster rules do not run. See the controller's pods and log."
  - alert: BilgeControllerSilent
    needs: controller
    expr: >-
      max by (job) (bilge_leader{job="bilge-controller"} == 1)
      unless max by (job) (time() - bilge_report_timestamp_seconds{job="bilge-controller"} < SILENT_AFTER_SECONDS)
    for: 15m
    labels: { severity: warning }
    annotations:
      summary: The leading controller takes no readings
      description: "The cluster rules do not run. See the controller's log."
  - alert: BilgeAdmissionFailedOpen
    needs: controller
    expr: sum by (job, webhook) (increase(bilge_admission_requests_total{outcome="failed_open"}[30m])) > 0
    labels: { severity: warning }
    annotations:
      summary: 'The {{ $labels.webhook }} webhook admitted objects unchecked'
      description: "They may have passed the cap or missed a default. The controller's log has the reason; if it ran out of time, raise its CPU request."
