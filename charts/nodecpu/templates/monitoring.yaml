{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.scrapers) }}
{{- fail "the NetworkPolicy would keep Prometheus out: name it in networkPolicy.scrapers, or set networkPolicy.enabled=false" }}
{{- end }}
{{- range ternary (list "operator" "agent") (list "operator") $monitoring.podMonitor.agents }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "nodecpu.metadata" (list $ . $monitoring.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodecpu.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ $monitoring.podMonitor.interval }}
      {{- /* A series' namespace is its monitor's, not the operator's. */}}
      honorLabels: true
      {{- if eq . "agent" }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      {{- end }}
{{- end }}
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nodecpu.metadata" (list $ "alerts" $monitoring.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodecpu.metadata" (list $ "dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  nodecpu.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
