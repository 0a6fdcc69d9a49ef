rule_files: [../../config/alerts.yml]
tests:
  - name: a spill quota that fills up, and one that is unlimited
    interval: 1m
    input_series:
      - { series: 'spillway_spill_disk_bytes{instance="a", client_type="sort"}', values: 50x10 }
      - { series: 'spillway_spill_disk_bytes{instance="a", client_type="queue"}', values: 0 0 45x8 }
      - { series: 'spillway_spill_quota_bytes{instance="a"}', values: 100x10 }
      - { series: 'spillway_spill_disk_bytes{instance="b", client_type="sort"}', values: 50x10 }
      - { series: 'spillway_spill_quota_bytes{instance="b"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 2m, alertname: SpillwaySpillQuotaNearLimit }
      - eval_time: 4m
        alertname: SpillwaySpillQuotaNearLimit
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: 95% of spilling.max_total_size is in use. }

  - name: syncs that stay behind, and one that was late
    interval: 1m
    input_series:
      - { series: 'spillway_unsynced_seconds{instance="a"}', values: 5x10 }
      - { series: 'spillway_unsynced_seconds{instance="b"}', values: 0 0 9 0x8 }
    alert_rule_test:
      - eval_time: 4m
        alertname: SpillwaySyncsBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: A power loss could take writes that are 5s old. }

  - name: a single refusal, and duplicates that are none
    interval: 1m
    input_series:
      - series: 'spillway_request_errors_total{role="router", method="publish", code="NO_SPACE"}'
        values: _x10 1x20
      - series: 'spillway_request_errors_total{role="router", method="publish", code="DUPLICATE"}'
        values: 0+5x30
    alert_rule_test:
      - eval_time: 12m
        alertname: SpillwayRequestsRefused
        exp_alerts:
          - exp_labels: { severity: critical, role: router, method: publish, code: NO_SPACE }
            exp_annotations: { summary: The method publish fails with NO_SPACE. }
      - { eval_time: 20m, alertname: SpillwayRequestsRefused }

  - name: a group that its members have left
    interval: 1m
    input_series:
      - { series: 'spillway_group_lag{queue="q", group="g"}', values: 7x20 }
      - { series: 'spillway_group_members{queue="q", group="g"}', values: 1x4 0x15 }
    alert_rule_test:
      - { eval_time: 12m, alertname: SpillwayGroupWithoutMembers }
      - eval_time: 16m
        alertname: SpillwayGroupWithoutMembers
        exp_alerts:
          - exp_labels: { severity: warning, queue: q, group: g }
            exp_annotations: { summary: 'q.g has no members, and 7 messages to consume.' }

  - name: a role that moves, and one that nobody takes
    interval: 30s
    input_series:
      - { series: spillway_cluster_unowned_roles, values: 0 1 0 0 2x6 }
    alert_rule_test:
      - { eval_time: 45s, alertname: SpillwayRoleWithoutOwner }
      - eval_time: 4m
        alertname: SpillwayRoleWithoutOwner
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No node has taken 2 of the cluster's roles, and requests for them wait.
