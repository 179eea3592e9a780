# Values that switch on every optional part of the chart.
image: {repository: "registry.example.com:5000/tools/nodecpu", tag: "1.10"}
imagePullSecrets: [{name: registry}]
commonLabels:
  team: platform
log:
  format: json
agent:
  pmuProbe:
    privilege: sysAdmin
  podAnnotations: {owner: "équipe: #1"}
  extraArgs:
    - --probe-interval=30
operator:
  replicas: 2
  priorityClassName: system-cluster-critical
  podLabels: {app.kubernetes.io/name: other, tier: "1"}
  tolerations: [{key: dedicated, operator: Exists}]
prometheus:
  url: https://prometheus.monitoring:9090/prefix
  username: reader
  existingSecret: prometheus-login
  passwordKey: password
  caKey: ca.crt
networkPolicy:
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
monitoring:
  podMonitor: {enabled: true, agents: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true}
  dashboard: {enabled: true}
