{{- $agent := .Values.agent }}
{{- if not $agent.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "nodecpu.priorityClassName" $ }}
  labels:
    {{- include "nodecpu.labels" (list $ "agent") | nindent 4 }}
value: {{ int $agent.priorityClass.value }}
preemptionPolicy: {{ include "nodecpu.preemptionPolicy" $ }}
description: Puts the nodecpu agent ahead of ordinary pods that wait for room on its node.
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodecpu.metadata" (list $ "agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodecpu.selector" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ toJson $agent.maxUnavailable }}
  template:
    metadata:
      {{- include "nodecpu.podMetadata" (list $ "agent" $agent) | nindent 6 }}
    spec:
      {{- include "nodecpu.podSpec" (list $ "agent" $agent) | nindent 6 }}
      {{- if not $agent.priorityClassName }}
      priorityClassName: {{ include "nodecpu.priorityClassName" $ }}
      {{- end }}
      initContainers:
        {{- /* The PMU level changes only at boot, so only this short-lived container needs a capability. */}}
        {{- $probe := include "nodecpu.container" (list $ $agent) | fromYaml }}
        {{- $security := $probe.securityContext }}
        {{- if eq $agent.pmuProbe.privilege "perfmon" }}
        {{- $_ := set $security.capabilities "add" (list "PERFMON") }}
        {{- else if eq $agent.pmuProbe.privilege "sysAdmin" }}
        {{- $_ := set $security.capabilities "add" (list "PERFMON" "SYS_ADMIN") }}
        {{- $_ = set $security "runAsUser" 0 }}
        {{- $_ = set $security "runAsNonRoot" false }}
        {{- end }}
        - name: pmu-probe
          command: [python, -m, nodecpu_agent.pmu, /run/nodecpu/pmu.json]
          {{- toYaml $probe | nindent 10 }}
          volumeMounts:
            - {name: pmu, mountPath: /run/nodecpu}
      containers:
        - name: agent
          command: [nodecpu-agent]
          args:
            - --node-name=$(NODE_NAME)
            - --pmu-file=/run/nodecpu/pmu.json
            {{- if $agent.cgroupRoot }}
            - --cgroup-root=/host/cgroup
            {{- end }}
            {{- include "nodecpu.daemonArgs" (list $ $agent) | nindent 12 }}
          {{- include "nodecpu.daemon" (list $ $agent) | nindent 10 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          volumeMounts:
            - {name: pmu, mountPath: /run/nodecpu, readOnly: true}
            {{- if $agent.cgroupRoot }}
            - name: cgroup
              mountPath: /host/cgroup
              readOnly: true
              {{- if semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
      volumes:
        - name: pmu
          emptyDir: {sizeLimit: 1Mi}
        {{- if $agent.cgroupRoot }}
        - name: cgroup
          hostPath: {path: {{ quote $agent.cgroupRoot }}, type: Directory}
        {{- end }}
