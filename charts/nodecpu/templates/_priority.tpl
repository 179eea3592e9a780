{{/*
The preemption policy of the chart's own class. `helm upgrade --reuse-values` puts the defaults of 0.1.0, which
preempted, in the place of today's. Those have no valuesVersion, and a default is nobody's consent.
*/}}
{{- define "nodecpu.preemptionPolicy" -}}
{{ ternary .Values.agent.priorityClass.preemptionPolicy "Never" (hasKey .Values "valuesVersion") }}
{{- end }}

{{/* A PriorityClass cannot be changed, so other settings make another class. */}}
{{- define "nodecpu.priorityClassName" -}}
nodecpu-agent-{{ int .Values.agent.priorityClass.value }}
{{- if ne (include "nodecpu.preemptionPolicy" .) "Never" }}-preempting{{ end }}
{{- end }}
