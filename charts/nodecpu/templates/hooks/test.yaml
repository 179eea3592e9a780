apiVersion: v1
kind: Pod
metadata:
  name: nodecpu-test
  namespace: {{ quote .Release.Namespace }}
  {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
  {{- include "nodecpu.podMetadata" (list $ "test" (merge (dict "podAnnotations" $hook) .Values.operator)) | nindent 2 }}
spec:
  {{- include "nodecpu.podSpec" (list $ "operator" .Values.operator) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      command: [python, -m, nodecpu_operator.hooks.selftest, --namespace={{ .Release.Namespace }}]
      {{- include "nodecpu.container" (list $ .Values.operator) | nindent 6 }}
