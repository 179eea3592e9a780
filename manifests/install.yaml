# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: nodecpu
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - nodecpu.dev
  resources:
  - nodecpuprofiles
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - nodecpu.dev
  resources:
  - nodecpuprofiles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - nodecpu.dev
  resources:
  - processingtimemonitors
  verbs:
  - list
  - watch
- apiGroups:
  - nodecpu.dev
  resources:
  - nodecpuprofiles/status
  - processingtimemonitors/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodecpu-agent
subjects:
- kind: ServiceAccount
  name: nodecpu-agent
  namespace: nodecpu
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodecpu-operator
subjects:
- kind: ServiceAccount
  name: nodecpu-operator
  namespace: nodecpu
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - nodecpu-operator
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodecpu-operator
subjects:
- kind: ServiceAccount
  name: nodecpu-operator
  namespace: nodecpu
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - nodecpu.dev
      apiVersions:
      - '*'
      resources:
      - nodecpuprofiles
      - nodecpuprofiles/status
      operations:
      - CREATE
      - UPDATE
      - DELETE
  matchConditions:
  - name: from-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:nodecpu:nodecpu-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: profile
    expression: 'request.operation == ''DELETE'' ? oldObject : object'
  validations:
  - expression: variables.node != ''
    message: the agent's token names no node; it must be the one that the kubelet mounts in its pod
    reason: Forbidden
  - expression: variables.profile.metadata.name == variables.node
    messageExpression: '''the agent on '' + variables.node + '' may write only the profile of that name'''
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      resources:
      - nodes
      - pods
      operations:
      - UPDATE
  matchConditions:
  - name: from-the-operator
    expression: request.userInfo.username == 'system:serviceaccount:nodecpu:nodecpu-operator'
  variables:
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: old_labels
    expression: oldObject.metadata.?labels.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: old_annotations
    expression: oldObject.metadata.?annotations.orValue({})
  validations:
  - expression: variables.labels.all(k, k.startsWith('nodecpu.dev/') || k in variables.old_labels) && variables.old_labels.all(k,
      k.startsWith('nodecpu.dev/') || (k in variables.labels && variables.labels[k] == variables.old_labels[k]))
    message: the operator may change only labels that start with nodecpu.dev/
    reason: Forbidden
  - expression: variables.annotations.all(k, k.startsWith('nodecpu.dev/') || k in variables.old_annotations) && variables.old_annotations.all(k,
      k.startsWith('nodecpu.dev/') || (k in variables.annotations && variables.annotations[k] == variables.old_annotations[k]))
    message: the operator may change only annotations that start with nodecpu.dev/
    reason: Forbidden
  - expression: object.spec == oldObject.spec && object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.?ownerReferences
      == oldObject.metadata.?ownerReferences && object.metadata.?generateName == oldObject.metadata.?generateName
    message: the operator may change nothing but labels and annotations
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: nodecpu-agent
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: nodecpu-operator
  validationActions:
  - Deny
