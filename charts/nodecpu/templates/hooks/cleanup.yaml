{{- /*
Before deletion, the running operator would undo the clean-up. After it, the chart's own rights are gone.
So this runs after, with rights of its own.
*/}}
{{- define "nodecpu.cleanupHook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.uninstall.cleanup }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodecpu.metadata" (list $ "cleanup") | nindent 2 }}
  {{- include "nodecpu.cleanupHook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "cleanup") | nindent 2 }}
  {{- include "nodecpu.cleanupHook" 0 | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [nodecpu-operator]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [nodecpu-operator]
    verbs: [delete]
  - apiGroups: [nodecpu.dev]
    resources: [nodecpuprofiles]
    verbs: [list, delete]
  - apiGroups: [nodecpu.dev]
    resources: [processingtimemonitors]
    verbs: [list]
  - apiGroups: [nodecpu.dev]
    resources: [processingtimemonitors/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "cleanup") | nindent 2 }}
  {{- include "nodecpu.cleanupHook" 1 | nindent 2 }}
{{ include "nodecpu.binding" (list $ "cleanup" "ClusterRole") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "nodecpu.metadata" (list $ "cleanup") | nindent 2 }}
  {{- include "nodecpu.cleanupHook" 2 | nindent 2 }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 1200
  template:
    metadata:
      {{- include "nodecpu.podMetadata" (list $ "cleanup" .Values.operator) | nindent 6 }}
    spec:
      {{- include "nodecpu.podSpec" (list $ "cleanup" .Values.operator) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: cleanup
          command: [python, -m, nodecpu_operator.uninstall, --namespace={{ .Release.Namespace }}]
          {{- include "nodecpu.container" (list $ .Values.operator) | nindent 10 }}
{{- end }}
