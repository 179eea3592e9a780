{{/* A cluster holds one install, so object names and selectors do not depend on the release's name. */}}

{{/* Takes a component's name. */}}
{{- define "nodecpu.selector" -}}
app.kubernetes.io/name: nodecpu
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ component extraLabels...). The chart's own labels win, since selectors depend on them. */}}
{{- define "nodecpu.labels" -}}
{{- $ := first . }}
{{- $labels := include "nodecpu.selector" (index . 1) | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/instance" $.Release.Name }}
{{- $_ = set $labels "app.kubernetes.io/version" $.Chart.AppVersion }}
{{- range append (slice . 2) $.Values.commonLabels }}
{{- $labels = merge $labels (default dict .) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{/* Name and labels of a component's cluster-wide object. Takes the same as nodecpu.labels. */}}
{{- define "nodecpu.clusterMetadata" -}}
name: nodecpu-{{ index . 1 }}
labels:
  {{- include "nodecpu.labels" . | nindent 2 }}
{{- end }}

{{- define "nodecpu.metadata" -}}
{{ include "nodecpu.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* The body of a binding of a component's role to its account. Takes (list $ component roleKind). */}}
{{- define "nodecpu.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 2 }}
  name: nodecpu-{{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: nodecpu-{{ index . 1 }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Not empty where the cluster has admission policies. Its version decides: `helm template` sees no API list. */}}
{{- define "nodecpu.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}
