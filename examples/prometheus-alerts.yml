# Alert rules for a job named "systole" that scrapes every controller of one cluster.
# Each quorate controller reports the whole cluster, so the rules drop the instance label.
groups:
  - name: systole
    rules:
      - alert: SystoleAgentDown
        expr: up{job="systole"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The agent on {{ $labels.instance }} does not answer."}
      - alert: SystoleNoQuorum
        expr: max without (instance) (systole_quorate) == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node has quorum. Run: systole doctor"}
      - alert: SystoleNodeUnclean
        expr: max without (instance) (systole_node_unclean) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.node }} is lost and cannot be fenced, so its services stay down. Run: systole status"}
      - alert: SystoleResourceDown
        expr: max without (instance) (systole_resource_active) == 0 and max without (instance) (systole_resource_enabled) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.resource }} should run and does not. Run: systole explain {{ $labels.resource }}"}
      - alert: SystoleNothingPromoted
        expr: max without (instance) (systole_resource_promoted) == 0 and max without (instance) (systole_resource_enabled) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No instance of {{ $labels.resource }} is promoted. Run: systole explain {{ $labels.resource }}"}
      - alert: SystoleResourceBlocked
        expr: max without (instance) (systole_resource_blocked) == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.resource }} waits for an admin. Run: systole status"}
      - alert: SystoleNodeOffline
        expr: max without (instance) (systole_node_online) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.node }} is offline."}
      - alert: SystoleNodeFenced
        expr: time() - max without (instance) (systole_fence_last_timestamp_seconds) < 900
        labels: {severity: warning}
        annotations: {summary: "Fencing of {{ $labels.node }}: {{ $labels.result }}. Run: systole fence history"}
      - alert: SystoleResourceFailed
        expr: max without (instance) (systole_resource_failures) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.resource }} has failed on {{ $labels.node }}. Run: systole events {{ $labels.resource }}"}
      - alert: SystoleProblems
        expr: max without (instance) (systole_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The cluster reports a problem. Run: systole status"}
      - alert: SystoleUnprotected
        expr: max without (instance) (systole_fencing_enabled) == 0 or max without (instance) (systole_maintenance) == 1
        for: 4h
        labels: {severity: warning}
        annotations: {summary: "Fencing is off, or maintenance was left on."}
