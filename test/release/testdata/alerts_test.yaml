rule_files: [../../../deploy/alerts.yaml]
tests:
  - name: every rule fires on its trouble
    interval: 1m
    input_series:
      - {series: 'up{job="sinkhost"}', values: 0x60}
      - {series: sinkhost_journal_up, values: 0x60}
      - {series: 'sinkhost_sink_trouble{sink="a", state="healing"}', values: 1x2 stale _x1 1x2 stale _x1 1x60}
      - {series: 'sinkhost_sink_trouble{sink="a", state="failed"}', values: _x3 1x1 stale _x2 1x1 stale}
      - {series: 'sinkhost_pipeline_trouble{pipeline="p", state="slow"}', values: 1x60}
      - {series: 'sinkhost_pipeline_lag{pipeline="p", of="total"}', values: 0+1000x60}
      - {series: 'sinkhost_dead_letters{sink="a"}', values: 3x60}
      - {series: 'sinkhost_commit_seconds_bucket{sink="a", le="30"}', values: 0x60}
      - {series: 'sinkhost_commit_seconds_bucket{sink="a", le="60"}', values: 0+1x60}
      - {series: 'sinkhost_commit_seconds_bucket{sink="a", le="+Inf"}', values: 0+1x60}
      - {series: 'sinkhost_traps_total{sink="a"}', values: 0x39 1x20}
      - {series: 'sinkhost_quota_used{quota="memory"}', values: 95x60}
      - {series: 'sinkhost_quota_limit{quota="memory"}', values: 100x60}
      - {series: sinkhost_config_refused, values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", alertname=~".*Sink.*HeldUp", sink="a"})
        eval_time: 7m
        exp_samples: [{labels: '{alertname="SinkhostSinkHeldUp"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SinkhostDown"}', value: 1}
          - {labels: '{alertname="SinkhostJournalAway"}', value: 1}
          - {labels: '{alertname="SinkhostSinkHeldUp"}', value: 1}
          - {labels: '{alertname="SinkhostPipelineHeldUp"}', value: 1}
          - {labels: '{alertname="SinkhostPipelineFallsBehind"}', value: 1}
          - {labels: '{alertname="SinkhostDeadLetters"}', value: 1}
          - {labels: '{alertname="SinkhostCommitsSlow"}', value: 1}
          - {labels: '{alertname="SinkhostConnectorFails"}', value: 1}
          - {labels: '{alertname="SinkhostQuotaNearlyUsed"}', value: 1}
          - {labels: '{alertname="SinkhostConfigurationRefused"}', value: 1}

  - name: none fires on a host that is busy and well
    interval: 1m
    input_series:
      - {series: 'up{job="sinkhost"}', values: 1x20 0 1x40}
      - {series: sinkhost_journal_up, values: 1x60}
      - {series: 'sinkhost_sink_trouble{sink="a", state="healing"}', values: _x10 1 1 stale}
      - {series: 'sinkhost_pipeline_state{pipeline="p", state="suspended"}', values: 1x60}
      - {series: 'sinkhost_pipeline_lag{pipeline="p", of="total"}', values: 60000-1000x60}
      - {series: 'sinkhost_commit_seconds_bucket{sink="a", le="1"}', values: 0+60x60}
      - {series: 'sinkhost_commit_seconds_bucket{sink="a", le="+Inf"}', values: 0+60x60}
      - {series: 'sinkhost_traps_total{sink="a"}', values: 2x60}
      - {series: 'sinkhost_quota_used{quota="compiles"}', values: 1x60}
      - {series: 'sinkhost_quota_limit{quota="compiles"}', values: 1x60}
      - {series: sinkhost_config_refused, values: 0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}
