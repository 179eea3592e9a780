# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: nodecpu
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nodecpu-agent-1000
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
value: 1000
preemptionPolicy: Never
description: Puts the nodecpu agent ahead of ordinary pods that wait for room on its node.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nodecpu
      app.kubernetes.io/component: agent
  policyTypes:
  - Ingress
  ingress:
  - ports:
    - port: 8080
      protocol: TCP
    from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/component: operator
          app.kubernetes.io/name: nodecpu
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nodecpu
      app.kubernetes.io/component: operator
  policyTypes:
  - Ingress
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
  - list
  - watch
- apiGroups:
  - nodecpu.dev
  resources:
  - nodecpuprofiles
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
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
  - watch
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
kind: ClusterRole
metadata:
  name: nodecpu-view
  labels:
    app.kubernetes.io/component: view
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - nodecpu.dev
  resources:
  - nodecpuprofiles
  - processingtimemonitors
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodecpu-edit
  labels:
    app.kubernetes.io/component: edit
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
- apiGroups:
  - nodecpu.dev
  resources:
  - processingtimemonitors
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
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
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodecpu-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodecpu
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: nodecpu
        app.kubernetes.io/name: nodecpu
        app.kubernetes.io/version: 0.1.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: 'false'
      annotations:
        consul.hashicorp.com/connect-inject: 'false'
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: nodecpu-agent
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      priorityClassName: nodecpu-agent-1000
      initContainers:
      - name: pmu-probe
        command:
        - python
        - -m
        - nodecpu_agent.pmu
        - /run/nodecpu/pmu.json
        image: localhost/nodecpu:0.1.0
        imagePullPolicy: IfNotPresent
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 5m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            add:
            - PERFMON
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: pmu
          mountPath: /run/nodecpu
      containers:
      - name: agent
        command:
        - nodecpu-agent
        args:
        - --node-name=$(NODE_NAME)
        - --pmu-file=/run/nodecpu/pmu.json
        - --cgroup-root=/host/cgroup
        - --listen=:8080
        - --log-level=info
        - --log-format=text
        ports:
        - name: http
          containerPort: 8080
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 10
          timeoutSeconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 4
        image: localhost/nodecpu:0.1.0
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 5m
            memory: 64Mi
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        volumeMounts:
        - name: pmu
          mountPath: /run/nodecpu
          readOnly: true
        - name: cgroup
          mountPath: /host/cgroup
          readOnly: true
          recursiveReadOnly: IfPossible
      volumes:
      - name: pmu
        emptyDir:
          sizeLimit: 1Mi
      - name: cgroup
        hostPath:
          path: /sys/fs/cgroup
          type: Directory
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodecpu-operator
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: nodecpu
    app.kubernetes.io/name: nodecpu
    app.kubernetes.io/version: 0.1.0
  namespace: nodecpu
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nodecpu
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: nodecpu
        app.kubernetes.io/name: nodecpu
        app.kubernetes.io/version: 0.1.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: 'false'
      annotations:
        consul.hashicorp.com/connect-inject: 'false'
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: nodecpu-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: nodecpu
            app.kubernetes.io/component: operator
      containers:
      - name: operator
        command:
        - nodecpu-operator
        args:
        - --namespace=$(POD_NAMESPACE)
        - --window=60s
        - --listen=:8080
        - --log-level=info
        - --log-format=text
        ports:
        - name: http
          containerPort: 8080
          protocol: TCP
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          periodSeconds: 10
          timeoutSeconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 4
        image: localhost/nodecpu:0.1.0
        imagePullPolicy: IfNotPresent
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 192Mi
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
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
  - name: managers
    expression: dyn(object.metadata).?managedFields.orValue([])
  - name: old_managers
    expression: dyn(oldObject.metadata).?managedFields.orValue([])
  - name: erased
    expression: 'variables.old_managers.filter(entry, !(entry in variables.managers) && !(variables.managers.filter(other,
      [''manager'', ''operation'', ''subresource'', ''apiVersion''].all(k, other[?k] == entry[?k])) + [dyn({})]).exists(other,
      entry.?fieldsV1.orValue({}).all(top, top != ''f:metadata'' ? other.?fieldsV1[?top] == entry.fieldsV1[?top] : entry.fieldsV1[top].all(field,
      !(field in [''f:labels'', ''f:annotations'']) ? other.?fieldsV1[?top][?field] == entry.fieldsV1[top][?field] : entry.fieldsV1[top][field].all(k,
      k == ''.'' || k.startsWith(''f:nodecpu.dev/'') || other.?fieldsV1[?top][?field][?k].hasValue())))))'
  - name: forged
    expression: 'variables.managers.filter(entry, !(entry in variables.old_managers) && !(variables.old_managers.filter(other,
      [''manager'', ''operation'', ''subresource'', ''apiVersion''].all(k, other[?k] == entry[?k])) + [dyn({})]).exists(other,
      entry.?fieldsV1.orValue({}).all(top, top != ''f:metadata'' ? other.?fieldsV1[?top] == entry.fieldsV1[?top] : entry.fieldsV1[top].all(field,
      !(field in [''f:labels'', ''f:annotations'']) ? other.?fieldsV1[?top][?field] == entry.fieldsV1[top][?field] : entry.fieldsV1[top][field].all(k,
      k == ''.'' || k.startsWith(''f:nodecpu.dev/'') || other.?fieldsV1[?top][?field][?k].hasValue())))))'
  - name: oldest_merged
    expression: variables.old_managers.filter(entry, entry.operation == 'Update').size() >= 10 && variables.erased.size()
      <= 2 && variables.erased.all(entry, entry.operation == 'Update') && variables.forged.map(entry, entry.manager + ' '
      + entry.operation) == ['ancient-changes Update']
  validations:
  - expression: variables.labels.all(k, k.startsWith('nodecpu.dev/') || k in variables.old_labels) && variables.old_labels.all(k,
      k.startsWith('nodecpu.dev/') || (k in variables.labels && variables.labels[k] == variables.old_labels[k]))
    message: the operator may change only labels that start with nodecpu.dev/
    reason: Forbidden
  - expression: variables.annotations.all(k, k.startsWith('nodecpu.dev/') || k in variables.old_annotations) && variables.old_annotations.all(k,
      k.startsWith('nodecpu.dev/') || (k in variables.annotations && variables.annotations[k] == variables.old_annotations[k]))
    message: the operator may change only annotations that start with nodecpu.dev/
    reason: Forbidden
  - expression: object.spec == oldObject.spec && [dyn(object.metadata), dyn(oldObject.metadata)].all(side, side.all(k, k in
      ['labels', 'annotations', 'managedFields', 'resourceVersion'] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]))
    message: the operator may change nothing but labels and annotations
    reason: Forbidden
  - expression: variables.erased.size() + variables.forged.size() == 0 || variables.oldest_merged
    message: the operator may change managedFields only for labels and annotations that start with nodecpu.dev/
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
