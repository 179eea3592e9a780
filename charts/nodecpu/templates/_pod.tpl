{{/* What every container has. Takes (list $ values), where values is agent or operator. */}}
{{- define "nodecpu.container" -}}
{{- $ := first . -}}
{{- $image := $.Values.image -}}
{{- if regexMatch "[:@]" (base $image.repository) -}}
{{- fail "image.repository takes only the image's name: put its version in image.tag or image.digest" -}}
{{- end -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- with (last .).resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The flags that both daemons take. Takes the same. */}}
{{- define "nodecpu.daemonArgs" -}}
- --listen=:8080
- --log-level={{ (first .).Values.log.level }}
- --log-format={{ (first .).Values.log.format }}
{{- range (last .).extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* A container with a port and probes. Takes the same. */}}
{{- define "nodecpu.daemon" -}}
ports:
  - {name: http, containerPort: 8080, protocol: TCP}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 4
{{ include "nodecpu.container" . }}
{{- end }}

{{/* Takes (list $ component values). A mesh's proxy would outweigh the agent, and keep a hook from ending. */}}
{{- define "nodecpu.podMetadata" -}}
{{- $values := last . }}
{{- $labels := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" }}
{{- $annotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" -}}
labels:
  {{- include "nodecpu.labels" (list (first .) (index . 1) $values.podLabels $labels) | nindent 2 }}
annotations:
  {{- merge dict (default dict $values.podAnnotations) $annotations | toYaml | nindent 2 }}
{{- end }}

{{/* What every pod's spec has. Takes (list $ account values). */}}
{{- define "nodecpu.podSpec" -}}
{{- $ := first . -}}
serviceAccountName: nodecpu-{{ index . 1 }}
{{- /* A Service named nodecpu-something would otherwise set NODECPU_* variables, which are flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- range $key, $value := merge (pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick $.Values "imagePullSecrets") }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}
