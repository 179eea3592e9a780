image:
  # The default is what `make image` builds. Set this to the registry that you pushed it to.
  repository: localhost/nodecpu
  # The chart's appVersion if empty.
  tag: ""
  # sha256:... Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# As in a pod: [{name: my-registry}]
imagePullSecrets: []

# Added to every object and pod.
commonLabels: {}

log:
  # debug, info, warning or error
  level: info
  # text or json
  format: text

agent:
  pmuProbe:
    # What the init container that probes the PMU may hold.
    #   perfmon:  CAP_PERFMON, as a non-root user
    #   sysAdmin: root with CAP_SYS_ADMIN, for kernels whose perf_event_paranoid is 3 (Debian) or 4 (Ubuntu)
    #   none:     nothing; nodes with a PMU then report the level "unknown"
    privilege: perfmon
  # The host's cgroup tree, mounted read-only. With "" nothing is mounted, and nothing is known of pods' CPU use,
  # throttling or waiting.
  cgroupRoot: /sys/fs/cgroup
  # There is no CPU limit, because throttling would disturb the probes.
  resources:
    requests: {cpu: 5m, memory: 64Mi}
    limits: {memory: 128Mi}
  # An existing class to use in place of the chart's own.
  priorityClassName: ""
  # The chart's own class. On a full node the agent waits for room, and `kubectl nodecpu nodes` says so.
  # With PreemptLowerPriority it evicts a pod of lower priority instead.
  priorityClass:
    value: 1000
    preemptionPolicy: Never
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  # These nodes cannot host a DaemonSet.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  # How many agents an upgrade replaces at once.
  maxUnavailable: 10%
  podLabels: {}
  podAnnotations: {}
  # More flags, such as --probe-interval=30. See `nodecpu-agent --help`.
  extraArgs: []

operator:
  # One replica leads, and the others stand by.
  replicas: 1
  # How often each node's agent is asked: up to 999s, 60m or 1h. A monitor with a shorter window asks more often.
  window: 60s
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []

# For monitors with `source: Prometheus`.
prometheus:
  # Such as http://prometheus-operated.monitoring:9090
  url: ""
  # The label in which it records a series' namespace.
  namespaceLabel: namespace
  # For basic authentication, with passwordKey.
  username: ""
  # A Secret in the release's namespace, and those of its keys that you use.
  existingSecret: ""
  tokenKey: ""
  passwordKey: ""
  caKey: ""

admissionPolicies:
  # Confine each agent to its own profile, and the operator to nodecpu.dev/ labels and annotations.
  # They need Kubernetes 1.30, and are left out on older clusters.
  enabled: true

networkPolicy:
  enabled: true
  # Who may read both daemons' /metrics, as NetworkPolicy peers:
  #   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  #     podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}
  scrapers: []

rbac:
  # Let the built-in edit and admin roles manage monitors, and the view role read monitors and profiles.
  aggregate: true

monitoring:
  # These two need the Prometheus Operator's CRDs. `labels` are those by which your Prometheus selects them.
  podMonitor:
    enabled: false
    labels: {}
    interval: 60s
    # Scrape the agents too. The alerts and the dashboard need only the operator.
    agents: false
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

uninstall:
  # Remove the Node labels, pod flags and profiles on `helm uninstall`.
  cleanup: true

# Leave this as it is. It tells these defaults from the older ones that `helm upgrade --reuse-values` carries over.
valuesVersion: 2
