apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodecpu.metadata" (list $ "agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "agent") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [nodecpu.dev]
    resources: [nodecpuprofiles]
    # The agent never deletes. Some clusters ask for that right before a rebuilt Node may become the owner.
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodecpu.clusterMetadata" (list $ "agent") | nindent 2 }}
{{ include "nodecpu.binding" (list $ "agent" "ClusterRole") }}
