# For `promtool test rules`. monitoring.test.ts renders rules.yaml beside a copy of this file.
rule_files: [rules.yaml]
tests:
  - name: a healthy fleet, with a controller on standby, a distant forecast and a leak that passes
    interval: 1m
    input_series:
      - { series: 'up{job="bilge-agent", node="a"}', values: 1x120 }
      - { series: 'bilge_report_timestamp_seconds{job="bilge-agent", node="a"}', values: 0+60x120 }
      - { series: 'bilge_report_timestamp_seconds{job="bilge-controller", pod="1"}', values: 0+60x120 }
      - { series: 'bilge_leader{job="bilge-controller", pod="1"}', values: 1x120 }
      - { series: 'bilge_leader{job="bilge-controller", pod="2"}', values: 0x120 }
      - { series: 'bilge_findings{job="bilge-agent", node="a", rule="r", severity="info"}', values: 3x120 }
      - { series: 'bilge_findings{job="bilge-agent", node="a", rule="r", severity="warning"}', values: 1x20 0x100 }
      - { series: 'bilge_rule_status{job="bilge-agent", node="a", rule="r", status="idle"}', values: 1x120 }
      - { series: 'bilge_rule_status{job="bilge-agent", node="a", rule="r", status="blind"}', values: 0x120 }
      - { series: 'bilge_limit_exhaustion_timestamp_seconds{job="bilge-agent", limit="mounts"}', values: 900000x120 }
      - { series: 'bilge_steps_total{job="bilge-agent", action="unmount", outcome="done"}', values: 0+1x120 }
      - { series: 'bilge_publish_failures_total{job="bilge-agent", node="a"}', values: 0x10 1x110 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: [] }

  - name: a node under pressure
    interval: 1m
    input_series:
      - {
          series: 'bilge_findings{job="bilge-agent", node="a", rule="node-pressure", severity="critical"}',
          values: 1x10,
        }
      - series: 'bilge_limit_top_holder{job="bilge-agent", node="a", holder="/var/crash", short="true"}'
        values: 1x10
    alert_rule_test:
      - alertname: BilgeCriticalLeak
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: bilge-agent, node: a, rule: node-pressure, severity: critical }
            exp_annotations:
              summary: node-pressure found a critical leak on a
              description: 'The top holder is /var/crash. For its cause and remedy: bilge scan --rule node-pressure'

  - name: leaks, limits and blind rules
    interval: 1m
    input_series:
      - { series: 'bilge_findings{job="bilge-controller", rule="cronjob-pileup", severity="critical"}', values: 1x90 }
      - { series: 'bilge_findings{job="bilge-agent", node="a", rule="pinned-mount", severity="warning"}', values: 2x90 }
      - { series: 'bilge_rule_status{job="bilge-agent", node="a", rule="r", status="blind"}', values: 1x90 }
      - { series: 'bilge_rule_status{job="bilge-agent", node="a", rule="s", status="blind"}', values: 1x90 }
      - series: 'bilge_limit_exhaustion_timestamp_seconds{job="bilge-agent", node="a", limit="mounts"}'
        values: 7200x90
      - series: 'bilge_limit_exhaustion_timestamp_seconds{job="bilge-controller", limit="pod-slots"}'
        values: 100000x90
      - series: 'bilge_limit_top_holder{job="bilge-agent", node="a", limit="mounts", holder="Deployment shop/cart"}'
        values: 1x90
    promql_expr_test:
      - expr: 'count by (alertname, limit, rule) (ALERTS{alertstate="firing", alertname!~"BilgeNo.*"})'
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="BilgeCriticalLeak", rule="cronjob-pileup"}', value: 1 }
          - { labels: '{alertname="BilgeLeak", rule="pinned-mount"}', value: 1 }
          - { labels: '{alertname="BilgeRulesBlind"}', value: 1 }
          - { labels: '{alertname="BilgeLimitRunsOut", limit="mounts"}', value: 1 }
          - { labels: '{alertname="BilgeLimitFilling", limit="mounts"}', value: 1 }
          - { labels: '{alertname="BilgeLimitFilling", limit="pod-slots"}', value: 1 }
    alert_rule_test:
      - alertname: BilgeLimitRunsOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: bilge-agent, node: a, limit: mounts, severity: critical }
            exp_annotations:
              summary: mounts on a is forecast to run out within 4 hours
              description: 'Its top holder is Deployment shop/cart. For the finding that drives it: bilge scan'

  - name: the first failed action and a later one each alert, for half an hour
    interval: 1m
    input_series:
      - { series: 'bilge_steps_total{job="bilge-agent", action="unmount", outcome="failed"}', values: _x10 1x60 2x20 }
    promql_expr_test:
      - { expr: &failed 'count(ALERTS{alertname="BilgeActionFailed"})', eval_time: 12m, exp_samples: [{ value: 1 }] }
      - { expr: *failed, eval_time: 60m, exp_samples: [] }
      - { expr: *failed, eval_time: 80m, exp_samples: [{ value: 1 }] }

  - name: agents that are down, stuck or unable to write, and a leader that is stuck
    interval: 1m
    input_series:
      - { series: 'up{job="bilge-agent", node="down"}', values: 0x60 }
      - { series: 'up{job="bilge-agent", node="stuck"}', values: 1x60 }
      - { series: 'up{job="bilge-agent", node="mute"}', values: 1x60 }
      - { series: 'bilge_report_timestamp_seconds{job="bilge-agent", node="stuck"}', values: 0x60 }
      - { series: 'bilge_report_timestamp_seconds{job="bilge-agent", node="mute"}', values: 0+60x60 }
      - { series: 'bilge_publish_failures_total{job="bilge-agent", node="mute"}', values: 0+1x60 }
      - { series: 'bilge_leader{job="bilge-controller"}', values: 1x60 }
    promql_expr_test:
      - expr: 'count by (alertname, node) (ALERTS{alertstate="firing"})'
        eval_time: 45m
        exp_samples:
          - { labels: '{alertname="BilgeAgentSilent", node="down"}', value: 1 }
          - { labels: '{alertname="BilgeAgentSilent", node="stuck"}', value: 1 }
          - { labels: '{alertname="BilgeReportNotWritten", node="mute"}', value: 1 }
          - { labels: '{alertname="BilgeControllerSilent"}', value: 1 }

  - name: a node whose agent never started, beside one that joins and gets its agent
    interval: 1m
    input_series:
      - { series: 'up{job="bilge-agent", node="a"}', values: 1x40 }
      - { series: 'up{job="bilge-agent", node="new"}', values: _x20 1x20 }
      - { series: 'bilge_agent_heartbeat_timestamp_seconds{job="bilge-controller", node="a"}', values: 0+60x40 }
      - { series: 'bilge_agent_heartbeat_timestamp_seconds{job="bilge-controller", node="new"}', values: _x10 0x30 }
      - { series: 'bilge_agent_heartbeat_timestamp_seconds{job="bilge-controller", node="full"}', values: 0x40 }
      - { series: 'bilge_agents_known{job="bilge-controller"}', values: 1x40 0x20 }
    promql_expr_test:
      - expr: 'count by (node) (max_over_time(ALERTS{alertname=~"BilgeAgent(Missing|sUnknown)", alertstate="firing"}[40m]))'
        eval_time: 40m
        exp_samples: [{ labels: '{node="full"}', value: 1 }]
      - expr: 'count(ALERTS{alertname="BilgeAgentsUnknown", alertstate="firing"})'
        eval_time: 60m
        exp_samples: [{ value: 1 }]

  - name: a leak goes on alerting when its rule goes blind
    interval: 1m
    input_series:
      - { series: 'bilge_findings{job="bilge-agent", node="a", rule="r", severity="critical"}', values: 1x9 stale }
      - { series: 'bilge_stale_findings{job="bilge-agent", node="a", rule="r", severity="critical"}', values: _x10 1x9 }
    promql_expr_test:
      - expr: 'count(ALERTS{alertname="BilgeCriticalLeak", alertstate="firing"})'
        eval_time: 12m
        exp_samples: [{ value: 1 }]

  - name: no agent, and no leader
    interval: 1m
    input_series:
      - { series: 'bilge_leader{job="bilge-controller"}', values: 0x30 }
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="BilgeNoAgents"}', value: 1 }
          - { labels: '{alertname="BilgeNoLeader"}', value: 1 }

  - name: a burst that fails open alerts, for half an hour
    interval: 1m
    input_series:
      - { series: 'bilge_admission_requests_total{webhook="validate", outcome="failed_open"}', values: 0x10 7x60 }
      - { series: 'bilge_admission_requests_total{webhook="validate", outcome="refused"}', values: 0+5x70 }
    promql_expr_test:
      - { expr: &open 'count(ALERTS{alertname="BilgeAdmissionFailedOpen"})', eval_time: 9m, exp_samples: [] }
      - { expr: *open, eval_time: 12m, exp_samples: [{ value: 1 }] }
      - { expr: *open, eval_time: 60m, exp_samples: [] }
