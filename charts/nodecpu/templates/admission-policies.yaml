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
    - name: managers
      expression: dyn(object.metadata).?managedFields.orValue([])
    - name: old_managers
      expression: dyn(oldObject.metadata).?managedFields.orValue([])
    {{- /* The entries on one side that own something, our keys aside, which the same manager lacks on the other. */}}
    {{- range list (list "erased" "old_managers" "managers") (list "forged" "managers" "old_managers") }}
    - name: {{ index . 0 }}
      expression: >-
        variables.{{ index . 1 }}.filter(entry, !(entry in variables.{{ index . 2 }}) &&
        !(variables.{{ index . 2 }}.filter(other,
        ['manager', 'operation', 'subresource', 'apiVersion'].all(k, other[?k] == entry[?k])) + [dyn({})]).exists(other,
        entry.?fieldsV1.orValue({}).all(top, top != 'f:metadata' ? other.?fieldsV1[?top] == entry.fieldsV1[?top] :
        entry.fieldsV1[top].all(field, !(field in ['f:labels', 'f:annotations']) ?
        other.?fieldsV1[?top][?field] == entry.fieldsV1[top][?field] :
        entry.fieldsV1[top][field].all(k, k == '.' || k.startsWith('f:nodecpu.dev/') ||
        other.?fieldsV1[?top][?field][?k].hasValue())))))
    {{- end }}
    {{- /* When an eleventh manager updates an object, the API server itself merges the two oldest entries. */}}
    - name: oldest_merged
      expression: >-
        variables.old_managers.filter(entry, entry.operation == 'Update').size() >= 10 &&
        variables.erased.size() <= 2 && variables.erased.all(entry, entry.operation == 'Update') &&
        variables.forged.map(entry, entry.manager + ' ' + entry.operation) == ['ancient-changes Update']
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
        [dyn(object.metadata), dyn(oldObject.metadata)].all(side, side.all(k,
        k in ['labels', 'annotations', 'managedFields', 'resourceVersion'] ||
        dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]))
      message: the operator may change nothing but labels and annotations
      reason: Forbidden
    - expression: variables.erased.size() + variables.forged.size() == 0 || variables.oldest_merged
      message: the operator may change managedFields only for labels and annotations that start with nodecpu.dev/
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
