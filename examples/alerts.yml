# Example Prometheus alerts for brim. The thresholds are starting points.
groups:
  - name: brim
    rules:
      - alert: BrimNotReady
        expr: brim_ready == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot take work. Run brim status there."

      # Refusing callers with no identity is the waiting room doing its job.
      - alert: BrimRefusingReaders
        expr: sum without (standing) (rate(brim_waiting_room_refusals_total{standing=~"ahead|admitted|proven"}[2m])) > 0.5
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is refusing known readers. Run brim status there."

      - alert: BrimRefusing
        expr: >-
          sum without (outcome) (rate(brim_requests_total{outcome="refused"}[5m]))
          / sum without (outcome) (rate(brim_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanizePercentage }} of its requests."

      - alert: BrimNearCapacity
        expr: avg_over_time(brim_load_ratio[10m]) > 0.85 and brim_capacity_cpus
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is offered {{ $value | humanizePercentage }} of its capacity. Add CPUs or replicas."

      - alert: BrimSlowQueue
        expr: histogram_quantile(0.95, rate(brim_request_queue_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One request in twenty waits over a second for a worker of {{ $labels.instance }}."

      - alert: BrimHeldBack
        expr: avg_over_time(brim_limit{limit=~"memory|upstream|ceiling|sticky|no_worker|hub|store"}[5m]) > 0.8
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is held back by: {{ $labels.limit }}. brim status says what to change."

      - alert: BrimWorkersRestarting
        expr: increase(brim_worker_restarts_total[15m]) > 3
        labels: {severity: ticket}
        annotations:
          summary: "Workers of {{ $labels.instance }} keep being replaced: {{ $labels.reason }}."

      - alert: BrimReloadFailed
        expr: increase(brim_reloads_total{outcome="failed"}[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A reload of {{ $labels.instance }} failed, so the old workers still run."

      - alert: BrimJobsFailing
        expr: increase(brim_job_attempts_total{outcome="failed"}[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Jobs on {{ $labels.instance }} failed for good. List them with brim jobs QUEUE --state failed."

      - alert: BrimStoreFailing
        expr: rate(brim_store_commit_failures_total[2m]) > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "The hub {{ $labels.instance }} cannot commit. Check its disk or database."
