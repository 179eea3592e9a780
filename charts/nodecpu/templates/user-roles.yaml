{{- if .Values.rbac.aggregate }}
{{- $prefix := "rbac.authorization.k8s.io/aggregate-to-" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "view" (dict (print $prefix "view") "true")) | nindent 2 }}
rules:
  - apiGroups: [nodecpu.dev]
    resources: [nodecpuprofiles, processingtimemonitors]
    verbs: [get, list, watch]
---
{{- /* Kubernetes itself passes view's rights on to edit, and edit's on to admin. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "edit" (dict (print $prefix "edit") "true")) | nindent 2 }}
rules:
  - apiGroups: [nodecpu.dev]
    resources: [processingtimemonitors]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
