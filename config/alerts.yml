# Prometheus alert rules for Spillway. Add this file to `rule_files`. docs/metrics.md explains them.
groups:
  - name: spillway
    rules:
      - alert: SpillwayDiskNotAnswering
        expr: spillway_disk_wait_seconds > 10
        labels: { severity: critical }
        annotations:
          summary: A disk operation has had no answer for {{ $value | humanizeDuration }}.

      - alert: SpillwaySyncsBehind
        expr: max_over_time(spillway_unsynced_seconds[1m]) > 3
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A power loss could take writes that are {{ $value | humanizeDuration }} old.

      - alert: SpillwayActorFailed
        expr: spillway_actors_failed > 0
        labels: { severity: critical }
        annotations:
          summary: An actor of kind {{ $labels.kind }} has failed, and refuses requests.

      - alert: SpillwayCrashLoop
        expr: increase(spillway_actor_restarts_total[10m]) > 3
        labels: { severity: critical }
        annotations:
          summary: Actors of kind {{ $labels.kind }} keep crashing.

      # A series of errors starts at its first error, which increase() alone would not see.
      - alert: SpillwayRequestsRefused
        expr: |
          increase(spillway_request_errors_total{role!="storage", code=~"QUEUE_FULL|NO_SPACE|SPILL_LIMIT|OUT_OF_MEMORY|IO_ERROR|CORRUPT"}[5m]) > 0
          or (
            spillway_request_errors_total{role!="storage", code=~"QUEUE_FULL|NO_SPACE|SPILL_LIMIT|OUT_OF_MEMORY|IO_ERROR|CORRUPT"}
            unless spillway_request_errors_total offset 5m
          )
        labels: { severity: critical }
        annotations:
          summary: The method {{ $labels.method }} fails with {{ $labels.code }}.

      - alert: SpillwayMessageStuck
        expr: spillway_group_stuck_messages > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A handler of {{ $labels.queue }}.{{ $labels.group }} keeps failing, and has no dead-letter queue.

      - alert: SpillwayGroupWithoutMembers
        expr: spillway_group_lag > 0 and spillway_group_members == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }}.{{ $labels.group }} has no members, and {{ $value }} messages to consume.'

      - alert: SpillwayLagGrowing
        expr: spillway_group_lag > 1000 and deriv(spillway_group_lag[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }}.{{ $labels.group }} is {{ $value }} messages behind, and losing ground.'

      - alert: SpillwayMessagesMissed
        expr: increase(spillway_group_missed_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Retention dropped messages that {{ $labels.queue }}.{{ $labels.group }} had not committed.

      - alert: SpillwayDeadLetters
        expr: increase(spillway_group_dead_letters_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.queue }}.{{ $labels.group }} moves messages to its dead-letter queue.'

      - alert: SpillwayMemoryNearLimit
        expr: spillway_memory_used_bytes / spillway_memory_limit_bytes > 0.95
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of memory.limit is in use, and is not given back.'

      - alert: SpillwaySpillQuotaNearLimit
        expr: sum without (client_type) (spillway_spill_disk_bytes) / (spillway_spill_quota_bytes > 0) > 0.9
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value | humanizePercentage }} of spilling.max_total_size is in use.'

      - alert: SpillwayRoleWithoutOwner
        expr: spillway_cluster_unowned_roles > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No node has taken {{ $value }} of the cluster's roles, and requests for them wait.

      - alert: SpillwayPostgresNotAnswering
        expr: spillway_cluster_postgres_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A node gets no answer from PostgreSQL, and stores nothing.

      - alert: SpillwayEtcdNotAnswering
        expr: spillway_cluster_etcd_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A node gets no answer from etcd, and hears of no move.
