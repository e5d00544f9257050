# Prometheus rules. They expect the jobs `fleetsync` and `fleetsync-agent`; docs/operations.md describes the metrics.
groups:
  - name: fleetsync
    rules:
      - alert: FleetsyncDown
        expr: absent(up{job="fleetsync"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of the hub can be scraped.
      - alert: FleetsyncNoLeader
        expr: max by (lease) (fleetsync_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica holds the Lease {{ $labels.lease }}. Their /readyz says why."
      - alert: FleetsyncDeletionsHeld
        expr: fleetsync_held_deletions > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} deletions wait for approval."
          command: "fleetsync approve --dry-run {{ $labels.subscription_namespace }}/{{ $labels.subscription_name }}"
      - alert: FleetsyncSubscriptionInTrouble
        expr: >-
          max by (subscription_namespace, subscription_name, trouble)
          (fleetsync_subscription_trouble{reason!~"Paused|Blocked|DeletionsHeld"})
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A Subscription has been {{ $labels.trouble }} for half an hour."
          command: "fleetsync status {{ $labels.subscription_namespace }}/{{ $labels.subscription_name }}"
      - alert: FleetsyncFailed
        expr: sum by (kind, reason) (fleetsync_verdicts{state="failed"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} have failed: {{ $labels.reason }}."
          command: fleetsync status
      - alert: FleetsyncRolloutStopped
        expr: fleetsync_rollout{phase=~"Halted|RolledBack"}
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "A rollout is {{ $labels.phase }}."
          command: "fleetsync status {{ $labels.subscription_namespace }}/{{ $labels.subscription_name }}"
      - alert: FleetsyncSourceFailing
        expr: sum by (type) (rate(fleetsync_source_check_duration_seconds_count{result="failure"}[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.type }} Channel cannot be read."
          command: fleetsync doctor
      - alert: FleetsyncDriftFight
        expr: sum by (job, owner) (increase(fleetsync_object_writes_total{action="repaired"}[30m])) > 20
        labels: { severity: warning }
        annotations:
          summary: Something keeps changing objects that fleetsync keeps repairing.
          command: kubectl get events -A --field-selector reason=DriftRepaired
      - alert: FleetsyncQueueBacklog
        expr: min_over_time(fleetsync_queue_depth{state="waiting"}[15m]) > 50
        labels: { severity: warning }
        annotations:
          summary: "The queue {{ $labels.queue }} has not caught up for 15 minutes."
      - alert: FleetsyncApiErrors
        expr: sum by (job, instance) (rate(fleetsync_api_requests_total{code=~"none|401|403|429|5.."}[5m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: An API server keeps refusing or failing requests.
          command: fleetsync doctor
      - alert: FleetsyncClustersUnavailable
        expr: sum(fleetsync_clusters{accepted="True", available!="True"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} accepted clusters are not available."
          command: fleetsync clusters list
      - alert: FleetsyncAgentDisconnected
        expr: fleetsync_agent_connected == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The agent is out of touch with its hub. Its /readyz says why.
