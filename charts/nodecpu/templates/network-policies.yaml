{{- if .Values.networkPolicy.enabled }}
{{- $scrapers := default list .Values.networkPolicy.scrapers }}
{{- $operator := dict "podSelector" (dict "matchLabels" (include "nodecpu.selector" "operator" | fromYaml)) }}
{{- range $component, $peers := dict "agent" (prepend $scrapers $operator) "operator" $scrapers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodecpu.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodecpu.selector" $component | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with $peers }}
  ingress:
    - ports:
        - {port: 8080, protocol: TCP}
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
