groups:
  - name: nodecpu-workloads
    rules:
      - alert: NodeCpuWorkloadUneven
        expr: sum by (namespace, monitor) (max by (namespace, monitor, cause) (nodecpu_monitor_findings{cause=~"SlowerCpu|NodeContention"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some replicas are slow because of their node's CPU.
          description: >-
            {{ $value }} pod(s) of monitor {{ $labels.namespace }}/{{ $labels.monitor }} are slowed by their node.
            For the evidence and the fix, run: kubectl describe ptm -n {{ $labels.namespace }} {{ $labels.monitor }}
      - alert: NodeCpuWorkloadThrottled
        expr: max by (namespace, monitor) (nodecpu_monitor_findings{cause="Throttled"}) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Some replicas are held back by their own CPU limit.
          description: >-
            {{ $value }} pod(s) of monitor {{ $labels.namespace }}/{{ $labels.monitor }} are throttled.
            Raise their CPU limit.
      - alert: NodeCpuWorkloadUnevenLoad
        expr: max by (namespace, monitor) (nodecpu_monitor_findings{cause="UnevenLoad"}) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Some replicas are slow because they get several times their share of the messages.
          description: >-
            {{ $value }} pod(s) of monitor {{ $labels.namespace }}/{{ $labels.monitor }} get too much of the load.
            Look for long-lived connections, session affinity or a hot partition key.
      - alert: NodeCpuMonitorNotReady
        expr: max by (namespace, monitor) (nodecpu_monitor_ready) == 0 and max by (namespace, monitor) (nodecpu_monitor_pods) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A monitor cannot judge its pods.
          description: >-
            Its conditions name the cause. Run: kubectl describe ptm -n {{ $labels.namespace }} {{ $labels.monitor }}
  - name: nodecpu-health
    rules:
      - alert: NodeCpuOperatorDown
        expr: absent(nodecpu_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No nodecpu operator is leading, or Prometheus cannot reach it.
          description: Existing labels stay, but new nodes get none and monitors are not judged.
      - alert: NodeCpuOperatorBehind
        expr: sum(increase(nodecpu_operator_missed_windows_total[10m])) > 0 or max(min_over_time(nodecpu_operator_label_backlog[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The nodecpu operator is not keeping up.
          description: It misses windows or has Nodes waiting for labels. Give it more CPU, or lengthen the monitors' windows.
      - alert: NodeCpuProfilesNotReady
        expr: count(max by (node) (nodecpu_node_condition{condition="Ready"}) == 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some nodes' CPU profiles are out of date.
          description: "{{ $value }} profile(s) are not Ready. Check the agents on the nodes that this lists: kubectl get ncp"
      - alert: NodeCpuBelowRatedClock
        expr: count(max by (node) (nodecpu_node_condition{condition="BelowRatedClock"}) == 1)
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Some nodes run well below their rated clock.
          description: "{{ $value }} node(s) are affected. Check their power policy and cooling."
