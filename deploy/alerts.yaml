# Prometheus rules for hosts that are scraped as the job "sinkhost", with the operator's token.
# `sinkhost status` and the console tell the reason behind each alert.
groups:
  - name: sinkhost
    rules:
      - alert: SinkhostDown
        expr: up{job="sinkhost"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SinkhostJournalAway
        expr: sinkhost_journal_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its journal, and commits nothing."

      # The state is dropped, since a sink that keeps failing goes round several.
      - alert: SinkhostSinkHeldUp
        expr: max by (tenant, database, sink, sink_id) (max_over_time(sinkhost_sink_trouble[1m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.database }}.{{ $labels.sink }} of {{ $labels.tenant }} does not deliver."

      - alert: SinkhostPipelineHeldUp
        expr: max by (tenant, pipeline) (max_over_time(sinkhost_pipeline_trouble[1m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} of {{ $labels.tenant }} has failed, is stalled, keeps trying again or has no host."

      # Every low of the last five minutes is above every high of five minutes a while ago.
      - alert: SinkhostPipelineFallsBehind
        expr: min_over_time(sinkhost_pipeline_lag{of="total"}[5m]) > max_over_time(sinkhost_pipeline_lag{of="total"}[5m] offset 15m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of pipeline {{ $labels.pipeline }} of {{ $labels.tenant }} keeps growing."

      - alert: SinkhostDeadLetters
        expr: max by (tenant, database, sink, sink_id) (sinkhost_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.database }}.{{ $labels.sink }} of {{ $labels.tenant }} has set {{ $value }} rows aside."

      - alert: SinkhostCommitsSlow
        expr: histogram_quantile(0.9, sum by (tenant, database, sink, sink_id, le) (rate(sinkhost_commit_seconds_bucket[10m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Commits of sink {{ $labels.database }}.{{ $labels.sink }} of {{ $labels.tenant }} take over 30 seconds."

      - alert: SinkhostConnectorFails
        expr: increase(sinkhost_traps_total[15m]) > 0 or increase(sinkhost_fallbacks_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The connector of sink {{ $labels.database }}.{{ $labels.sink }} of {{ $labels.tenant }} has crashed, or has gone back a version."

      - alert: SinkhostQuotaNearlyUsed
        expr: sinkhost_quota_used{quota!="compiles"} / sinkhost_quota_limit > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} uses over 90% of its {{ $labels.quota }}."

      - alert: SinkhostConfigurationRefused
        expr: sinkhost_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The configuration file of {{ $labels.instance }} is not in force."
