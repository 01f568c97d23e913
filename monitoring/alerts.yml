# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: tickshard
    rules:
      - alert: TickshardDown
        expr: up{job="tickshard"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: TickshardStoreFailing
        expr: tickshard_store_failing == 1
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "Results wait in memory on {{ $labels.instance }}; do not restart it"}
      - alert: TickshardStoreDamaged
        expr: tickshard_store_damaged == 1
        labels: {severity: critical}
        annotations: {summary: "The store of {{ $labels.instance }} is damaged, and the server is not ready"}
      - alert: TickshardDiskFull
        expr: tickshard_store_short_of_space == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses new rooms for want of disk"}
      - alert: TickshardDiskFilling
        expr: predict_linear(tickshard_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The data disk of {{ $labels.instance }} will be full within four hours"}
      - alert: TickshardReplaysLost
        expr: sum by (instance) (increase(tickshard_faults_total{what="replay_lost"}[5m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has dropped replays"}
      - alert: TickshardWebhookBehind
        expr: tickshard_webhook_lag_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "An event of {{ $labels.instance }} has waited {{ $value | humanizeDuration }} for the backend"}
      - alert: TickshardTicksLate
        expr: histogram_quantile(0.99, rate(tickshard_tick_late_seconds_bucket[2m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Ticks of shard {{ $labels.shard }} on {{ $labels.instance }} are over 10 ms late"}
      - alert: TickshardShardHangs
        expr: tickshard_silent_seconds > 5
        labels: {severity: critical}
        annotations: {summary: "Shard {{ $labels.shard }} on {{ $labels.instance }} has stopped answering"}
      - alert: TickshardEventsDropped
        expr: increase(tickshard_store_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has dropped players' events or positions"}
      - alert: TickshardShardBusy
        expr: rate(tickshard_busy_seconds_total[2m]) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Shard {{ $labels.shard }} on {{ $labels.instance }} works over 80% of the time"}
      - alert: TickshardChannelBackedUp
        expr: tickshard_channel_depth > 1024
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Channel {{ $labels.channel }} of shard {{ $labels.shard }} on {{ $labels.instance }} is full"}
      - alert: TickshardRulesPanic
        expr: sum by (instance) (increase(tickshard_faults_total{what="rules", reason="panicked"}[5m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Rules have panicked on {{ $labels.instance }}"}
      - alert: TickshardCannotAccept
        expr: sum by (instance) (increase(tickshard_faults_total{what="accept_failed"}[5m])) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot accept connections"}
      - alert: TickshardCutOff
        expr: tickshard_cluster_cut_off == 1
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach its cluster's database"}
      - alert: TickshardLeaseLost
        expr: increase(tickshard_cluster_leases_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} was given up for dead, and its rooms were aborted"}
