{{- if and .Values.admissionPolicies.enabled (include "nodecpu.hasPolicies" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "agent") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nodecpu.dev]
        apiVersions: ["*"]
        resources: [nodecpuprofiles, nodecpuprofiles/status]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodecpu-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: profile
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: variables.node != ''
      message: the agent's token names no node; it must be the one that the kubelet mounts in its pod
      reason: Forbidden
    - expression: variables.profile.metadata.name == variables.node
      messageExpression: "'the agent on ' + variables.node + ' may write only the profile of that name'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "operator") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [nodes, pods]
        operations: [UPDATE]
  matchConditions:
    - name: from-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nodecpu-operator'
  variables:
    {{- range list "labels" "annotations" }}
    - name: {{ . }}
      expression: object.metadata.?{{ . }}.orValue({})
    - name: old_{{ . }}
      expression: oldObject.metadata.?{{ . }}.orValue({})
    {{- end }}
  validations:
    {{- range list "labels" "annotations" }}
    - expression: >-
        variables.{{ . }}.all(k, k.startsWith('nodecpu.dev/') || k in variables.old_{{ . }}) &&
        variables.old_{{ . }}.all(k, k.startsWith('nodecpu.dev/') ||
        (k in variables.{{ . }} && variables.{{ . }}[k] == variables.old_{{ . }}[k]))
      message: the operator may change only {{ . }} that start with nodecpu.dev/
      reason: Forbidden
    {{- end }}
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName
      message: the operator may change nothing but labels and annotations
      reason: Forbidden
{{- range list "agent" "operator" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ .) | nindent 2 }}
spec:
  policyName: nodecpu-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
