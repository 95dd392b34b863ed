# Example Prometheus alerts, for a scrape job named `setpiece`.
# Every server reports the whole cluster's figures, so they are combined with max, never with sum.
groups:
  - name: setpiece
    rules:
      - alert: SetpieceDown
        expr: absent(up{job="setpiece"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No server answers /metrics. Check the servers, their database and the scrape's token.

      - alert: SetpieceNoWorker
        expr: max by (queue) (setpiece_workers) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker takes {{ $labels.queue }} jobs. Start setpiece-worker.

      - alert: SetpieceBreakerOpen
        expr: max(setpiece_open_breakers) > 0
        labels:
          severity: warning
        annotations:
          summary: A recipe's ups fail unsent, because its last ones failed alike. See setpiece breaker ls.

      - alert: SetpieceCannotWrite
        expr: setpiece_cannot_write == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The writes of {{ $labels.instance }} do not go through. See its log, and look for locks in the database.

      - alert: SetpieceNoScheduler
        expr: max(setpiece_scheduler_missing) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No scheduler is sweeping, so nothing expires. Start setpiece-scheduler.

      - alert: SetpieceExpiryOverdue
        expr: max(setpiece_oldest_overdue_seconds) > 120
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: An instance has been overdue for {{ $value | humanizeDuration }}. See `setpiece doctor`.

      - alert: SetpieceUpsWaiting
        expr: max(setpiece_oldest_up_seconds) > 30
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: An up has waited for {{ $value | humanizeDuration }}. See `setpiece doctor`.

      - alert: SetpieceTeardownsFailing
        expr: max(setpiece_failing_teardowns) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Teardowns keep failing. `setpiece leaks` shows which, and why.

      - alert: SetpieceLeaks
        expr: max by (app) (setpiece_leaks) > 0
        # A late reply may still close a leak.
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Test data may be left at {{ $labels.app }}. See `setpiece leaks --app {{ $labels.app }}`.

      - alert: SetpieceTeardownStuck
        expr: max(setpiece_oldest_teardown_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A teardown has waited for {{ $value | humanizeDuration }}. See `setpiece doctor`.

      - alert: SetpieceUpsFailing
        expr: |
          max by (app) (increase(setpiece_failed_ups_total[15m])) >= 3
          and
          max by (app) (rate(setpiece_failed_ups_total[15m]))
            / max by (app) (rate(setpiece_failed_ups_total[15m]) + rate(setpiece_ups_total[15m])) > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over a fifth of the ups of {{ $labels.app }} fail. See `setpiece ls --app {{ $labels.app }}`.

      - alert: SetpieceUpsSlow
        expr: histogram_quantile(0.95, max by (app, le) (rate(setpiece_up_duration_seconds_bucket[15m]))) > 15
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Runs of {{ $labels.app }} wait over 15 s for their data. Raise --max-concurrent, or add a warm pool.

      - alert: SetpiecePoolStopped
        expr: max by (app, deployment, scenario) (setpiece_pool_stopped) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The pool of {{ $labels.scenario }} at {{ $labels.app }}/{{ $labels.deployment }} waits for its leaks to be settled.
