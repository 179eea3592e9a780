apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodecpu.metadata" (list $ "operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "operator") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [nodecpu.dev]
    resources: [nodecpuprofiles]
    verbs: [get, list, watch]
  - apiGroups: [nodecpu.dev]
    resources: [processingtimemonitors]
    verbs: [list, watch]
  - apiGroups: [nodecpu.dev]
    resources: [nodecpuprofiles/status, processingtimemonitors/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "operator") | nindent 2 }}
{{ include "nodecpu.binding" (list $ "operator" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodecpu.metadata" (list $ "operator") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [nodecpu-operator]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nodecpu.metadata" (list $ "operator") | nindent 2 }}
{{ include "nodecpu.binding" (list $ "operator" "Role") }}
