{{- $operator := .Values.operator }}
{{- $prometheus := .Values.prometheus }}
{{- if and (or $prometheus.tokenKey $prometheus.passwordKey $prometheus.caKey) (not $prometheus.existingSecret) }}
{{- fail "prometheus.tokenKey, passwordKey and caKey name keys of a Secret: set prometheus.existingSecret too" }}
{{- end }}
{{- if and $prometheus.existingSecret (not (or $prometheus.tokenKey $prometheus.passwordKey $prometheus.caKey)) }}
{{- fail "prometheus.existingSecret is set but unused: name its keys in prometheus.tokenKey, passwordKey or caKey" }}
{{- end }}
{{- if ne (empty $prometheus.username) (empty $prometheus.passwordKey) }}
{{- fail "basic authentication needs both prometheus.username and prometheus.passwordKey" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodecpu.metadata" (list $ "operator") | nindent 2 }}
spec:
  replicas: {{ int $operator.replicas }}
  selector:
    matchLabels:
      {{- include "nodecpu.selector" "operator" | nindent 6 }}
  template:
    metadata:
      {{- include "nodecpu.podMetadata" (list $ "operator" $operator) | nindent 6 }}
    spec:
      {{- include "nodecpu.podSpec" (list $ "operator" $operator) | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nodecpu.selector" "operator" | nindent 14 }}
      containers:
        - name: operator
          command: [nodecpu-operator]
          args:
            - --namespace=$(POD_NAMESPACE)
            {{- with $operator.window }}
            - --window={{ . }}
            {{- end }}
            {{- range $flag, $value := pick $prometheus "url" "username" "namespaceLabel" }}
            {{- if and $value $prometheus.url }}
            - {{ printf "--prometheus-%s=%s" (kebabcase $flag) $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- range list "token" "password" "ca" }}
            {{- if get $prometheus (print . "Key") }}
            - {{ printf "--prometheus-%s-file=/etc/nodecpu/prometheus/%s" . (get $prometheus (print . "Key")) | quote }}
            {{- end }}
            {{- end }}
            {{- include "nodecpu.daemonArgs" (list $ $operator) | nindent 12 }}
          {{- include "nodecpu.daemon" (list $ $operator) | nindent 10 }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
      {{- with $prometheus.existingSecret }}
          volumeMounts:
            - {name: prometheus, mountPath: /etc/nodecpu/prometheus, readOnly: true}
      volumes:
        - name: prometheus
          secret:
            secretName: {{ quote . }}
      {{- end }}
{{- if gt (int $operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodecpu.metadata" (list $ "operator") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "nodecpu.selector" "operator" | nindent 6 }}
{{- end }}
