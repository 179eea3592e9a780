# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: processingtimemonitors.nodecpu.dev
spec:
  group: nodecpu.dev
  scope: Namespaced
  names:
    kind: ProcessingTimeMonitor
    plural: processingtimemonitors
    singular: processingtimemonitor
    shortNames:
    - ptm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Verdict
      type: string
      jsonPath: .status.verdict
    - name: Pods
      type: integer
      jsonPath: .status.pods
    - name: Spread%
      type: integer
      jsonPath: .status.spreadPercent
    - name: Detectable%
      type: integer
      jsonPath: .status.detectablePercent
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Summary
      type: string
      jsonPath: .status.summary
      priority: 1
    schema:
      openAPIV3Schema:
        description: Compares the processing time of a workload's pods, and flags those that are slow because of their node.
        type: object
        required:
        - spec
        properties:
          spec:
            description: Which pods to compare, and on what.
            properties:
              selector:
                description: Selects the pods that pass every test. An empty selector selects all of the namespace's pods.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    maxProperties: 64
                    type: object
                    description: Labels that a pod must have.
                    x-kubernetes-validations:
                    - message: keys must be label keys, such as app.kubernetes.io/name
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$'))
                  matchExpressions:
                    items:
                      description: A test on one label.
                      properties:
                        key:
                          description: The label to test.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How to test it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          description: The values for In and NotIn.
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                    description: Further tests on its labels.
                type: object
              metric:
                description: The histogram, summary or pair of counters in which the pods record how long their messages take.
                properties:
                  name:
                    description: The histogram's or summary's name, from which an ending of _sum, _count or _bucket is dropped.
                      With countName, the full name of the counter that totals the time.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must be a bare metric name such as message_processing_seconds; put label filters in matchLabels
                      rule: self.matches('^[a-zA-Z_:][a-zA-Z0-9_:]*$')
                  countName:
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must be a bare metric name such as message_processing_seconds; put label filters in matchLabels
                      rule: self.matches('^[a-zA-Z_:][a-zA-Z0-9_:]*$')
                    description: For a pair of counters, the full name of the one that counts the messages.
                  port:
                    maxLength: 15
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1 to 65535, or the name of a container port
                      rule: 'type(self) == int ? self >= 1 && self <= 65535 : self.matches(''^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'')'
                    description: The number or name of the port that serves it. Required unless the source is Prometheus.
                  path:
                    default: /metrics
                    description: The HTTP path that serves it.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must start with a slash, as in /metrics
                      rule: self.startsWith('/')
                  matchLabels:
                    additionalProperties:
                      maxLength: 256
                      type: string
                    maxProperties: 16
                    type: object
                    description: Count only the series that have these label values.
                    x-kubernetes-validations:
                    - message: 'keys must be label names: letters, digits and underscores, not starting with a digit'
                      rule: self.all(k, k.matches('^[a-zA-Z_][a-zA-Z0-9_]*$'))
                  groupBy:
                    items:
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label name: letters, digits and underscores, not starting with a digit'
                        rule: self.matches('^[a-zA-Z_][a-zA-Z0-9_]*$')
                    maxItems: 4
                    type: array
                    description: The labels that name the kind of job. Pods are then compared within each kind.
                  podLabel:
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a label name: letters, digits and underscores, not starting with a digit'
                      rule: self.matches('^[a-zA-Z_][a-zA-Z0-9_]*$')
                    description: With the Prometheus source, the label that names the worker's pod, if not `pod`. A value
                      such as `celery@worker-0` is read from after the @.
                  unit:
                    enum:
                    - hours
                    - minutes
                    - seconds
                    - milliseconds
                    - microseconds
                    - nanoseconds
                    type: string
                    description: The metric's unit. By default it is read from the name or from the metric's UNIT or HELP
                      line, or else is worked out from the figures. Where none of these settles it, the condition MetricsAvailable
                      says so.
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: name must be the counter of time, and countName the counter of messages
                  rule: '!has(self.countName) || self.countName != self.name'
              source:
                default: Pods
                description: Whether to scrape the pods, or to ask the Prometheus that the cluster's admin set in the Helm
                  values.
                enum:
                - Pods
                - Prometheus
                type: string
              container:
                maxLength: 63
                type: string
                description: The container that does the work, in pods with sidecars. By default, the one that declares metric.port
                  if it uses a tenth or more of the CPU time, and otherwise those that do. It may be a native sidecar.
              window:
                default: 60s
                description: How often the pods are compared. A verdict takes 12 to 18 windows.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 1h, such as 60s or 5m
                  rule: self.matches('^([0-9]{1,4}(h|m|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('1h')
              tolerancePercent:
                default: 7
                description: Smaller slowdowns than this are accepted.
                maximum: 1000
                minimum: 1
                type: number
            required:
            - selector
            - metric
            type: object
            x-kubernetes-validations:
            - message: metric.port is required unless source is Prometheus
              rule: self.source == 'Prometheus' || has(self.metric.port)
            - message: 'metric.podLabel needs source: Prometheus'
              rule: self.source == 'Prometheus' || !has(self.metric.podLabel)
          status:
            description: The verdict. It is rewritten when a finding or its size changes, and otherwise at most every 5 minutes.
            properties:
              verdict:
                default: Collecting
                description: 'UnevenNodeCpu: some pods are slow because of their node. UnevenOther: some are slow for another
                  reason. Even: none is found slow; read it with spreadPercent and detectablePercent. Collecting: too little
                  data so far.'
                enum:
                - Collecting
                - Even
                - UnevenNodeCpu
                - UnevenOther
                type: string
              summary:
                type: string
                description: The verdict in a sentence.
              advice:
                type: string
                description: What to do about it.
              measuredAt:
                type: string
                description: When the last window behind these figures ended.
              pods:
                default: 0
                description: How many running pods the selector matches.
                type: integer
              findings:
                additionalProperties:
                  type: integer
                type: object
                description: How many pods have a finding, by cause.
              spreadPercent:
                type: integer
                description: How much longer the slowest replica takes than the fastest.
              nodeCpuSharePercent:
                type: integer
                description: The share of the variance between replicas that their nodes' CPUs explain.
              detectablePercent:
                type: integer
                description: The smallest slowdown of one pod that these data could reveal.
              preferredCpuClass:
                type: string
                description: The class on which these pods run fastest, where another is slower.
              slowestPods:
                items:
                  description: One pod, set against its peers.
                  properties:
                    name:
                      description: The pod.
                      type: string
                    node:
                      type: string
                      description: Its node.
                    cpuClass:
                      type: string
                      description: Its node's CPU class.
                    meanSeconds:
                      type: number
                      description: Its recent processing time for one message. Absent where the metric's unit is not known.
                    slowdownPercent:
                      type: integer
                      description: How much longer it takes than its peers.
                    variabilityPercent:
                      type: integer
                      description: The standard deviation of its own messages' times, as a share of their mean. Needs histogram
                        buckets.
                    cpuMillicores:
                      type: integer
                      description: Its recent CPU use.
                    cause:
                      enum:
                      - SlowerCpu
                      - NodeContention
                      - Throttled
                      - UnevenLoad
                      - Unexplained
                      type: string
                      description: Why it is slow. Absent where there is no finding.
                    reason:
                      enum:
                      - Steal
                      - SharedCores
                      type: string
                      description: 'For NodeContention: Steal or SharedCores. Absent where it waits behind other work on its
                        node.'
                    evidence:
                      type: string
                      description: The numbers behind the finding, and when they were measured.
                  required:
                  - name
                  type: object
                maxItems: 10
                type: array
                description: Pods with a finding, then the slowest of the rest.
              cpuClasses:
                items:
                  description: The pods of one CPU class or machine type, counting those that have gone.
                  properties:
                    name:
                      description: The class or type.
                      type: string
                    pods:
                      description: How many pods the figure rests on.
                      type: integer
                    slowdownPercent:
                      description: How much longer its pods take than those of the fastest.
                      type: integer
                    slower:
                      description: Whether its CPU is the cause of that gap, by the same evidence as for a pod.
                      type: boolean
                    measuredAt:
                      type: string
                      description: When pods last ran on it beside pods elsewhere.
                  required: &id001
                  - name
                  - pods
                  - slowdownPercent
                  - slower
                  type: object
                maxItems: 10
                type: array
                description: The CPU classes that the pods have run on, fastest first.
              machineTypes:
                items:
                  description: The pods of one CPU class or machine type, counting those that have gone.
                  properties:
                    name:
                      description: The class or type.
                      type: string
                    pods:
                      description: How many pods the figure rests on.
                      type: integer
                    slowdownPercent:
                      description: How much longer its pods take than those of the fastest.
                      type: integer
                    slower:
                      description: Whether its CPU is the cause of that gap, by the same evidence as for a pod.
                      type: boolean
                    measuredAt:
                      type: string
                      description: When pods last ran on it beside pods elsewhere.
                  required: *id001
                  type: object
                maxItems: 10
                type: array
                description: The machine types that the pods have run on, fastest first.
              conditions:
                description: Ready, MetricsAvailable, CpuCountersAvailable, AllPodsThrottled and OnSchedule.
                items:
                  description: One aspect of an object's state.
                  properties:
                    type:
                      description: Which aspect this is.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word for programs.
                      type: string
                    message:
                      default: ''
                      description: Why, and what to do about it, for people.
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the object that this was judged on.
                    lastTransitionTime:
                      type: string
                      description: When the status last changed.
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
