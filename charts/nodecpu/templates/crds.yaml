{{- /* As templates, the CRDs follow upgrades. They outlive the release, because deleting them deletes every monitor. */}}
{{- range $path, $_ := .Files.Glob "generated/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "nodecpu.labels" (list $ "api") | fromYaml) }}
{{- $_ = set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
