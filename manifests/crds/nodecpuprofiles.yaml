# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodecpuprofiles.nodecpu.dev
spec:
  group: nodecpu.dev
  scope: Cluster
  names:
    kind: NodeCpuProfile
    plural: nodecpuprofiles
    singular: nodecpuprofile
    shortNames:
    - ncp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Machine
      type: string
      jsonPath: .spec.machine.type
    - name: Class
      type: string
      jsonPath: .status.cpuClass
    - name: Max-MHz
      type: integer
      jsonPath: .spec.frequency.maxMHz
    - name: Measured-MHz
      type: integer
      jsonPath: .spec.frequency.measuredMHz
    - name: PMU
      type: string
      jsonPath: .spec.pmu.level
    - name: Speed
      type: integer
      jsonPath: .spec.speed.score
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Model
      type: string
      jsonPath: .spec.cpu.model
      priority: 1
    - name: Max-Source
      type: string
      jsonPath: .spec.frequency.maxSource
      priority: 1
    - name: Machine-Source
      type: string
      jsonPath: .spec.machine.typeSource
      priority: 1
    schema:
      openAPIV3Schema:
        description: The measured CPU of the Node with the same name. Its agent writes it, and the operator turns it into
          labels.
        type: object
        required:
        - spec
        properties:
          spec:
            description: The agent's measurements. A fact that is not known is left out.
            properties:
              bootID:
                maxLength: 256
                minLength: 1
                type: string
                description: The boot during which they were taken.
              machine:
                description: The machine that the node runs on.
                properties:
                  type:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The cloud instance type, or the server's or board's model.
                  typeSource:
                    enum:
                    - NodeAnnotation
                    - NodeLabel
                    - DMI
                    - Board
                    type: string
                    description: Where the type was found.
                  hypervisor:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The hypervisor, or `other` for one that does not give its name. Absent on bare metal.
                type: object
              cpu:
                description: The processor and its online topology.
                properties:
                  architecture:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The instruction set, named as in the `kubernetes.io/arch` label.
                  vendor:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: Who designed it.
                  model:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The name that the processor gives itself. On Arm, the name of its implementer's part.
                  microarchitecture:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The core design, such as `broadwell` or `zen3`.
                  sockets:
                    minimum: 1
                    type: integer
                    description: Packages with an online CPU.
                  cores:
                    minimum: 1
                    type: integer
                    description: Physical cores with an online CPU.
                  logicalCPUs:
                    description: Online hardware threads.
                    minimum: 1
                    type: integer
                  numaNodes:
                    minimum: 1
                    type: integer
                    description: NUMA nodes that the kernel lists.
                  coreClasses:
                    items:
                      description: The cores of one kind in a hybrid CPU.
                      properties:
                        name:
                          description: '`performance` or `efficiency` on Intel, else the core''s model.'
                          maxLength: 256
                          minLength: 1
                          type: string
                        cpus:
                          description: Their logical CPU numbers, as in `0-7,16`.
                          type: string
                        logicalCPUs:
                          description: How many logical CPUs they have.
                          minimum: 1
                          type: integer
                        reportedMaxMHz:
                          maximum: 20000
                          minimum: 1
                          type: integer
                          description: The kernel's hardware limit for these cores.
                        measuredMHz:
                          maximum: 20000
                          minimum: 1
                          type: integer
                          description: The peak that a thread reached on these cores.
                        baseMHz:
                          maximum: 20000
                          minimum: 1
                          type: integer
                          description: Their rated clock.
                      required:
                      - name
                      - cpus
                      - logicalCPUs
                      type: object
                    type: array
                    description: The kinds of core, fastest first. Present only where there are several.
                required:
                - logicalCPUs
                type: object
              frequency:
                description: Clock rates in MHz. The `cpu MHz` line of /proc/cpuinfo is never used.
                properties:
                  maxMHz:
                    maximum: 20000
                    minimum: 1
                    type: integer
                    description: 'The true maximum: the higher of measuredMHz and reportedMaxMHz. Where even an idle machine
                      stays far below reportedMaxMHz, it is the highest clock that was measured.'
                  maxSource:
                    enum:
                    - Measured
                    - Cpufreq
                    type: string
                    description: Which of the two gave maxMHz.
                  measuredMHz:
                    maximum: 20000
                    minimum: 1
                    type: integer
                    description: The peak that a thread really reached on this node.
                  unmeasuredReason:
                    type: string
                    description: Why there is no measuredMHz.
                  reportedMaxMHz:
                    maximum: 20000
                    minimum: 1
                    type: integer
                    description: The kernel's hardware limit, highest over the online CPUs.
                  baseMHz:
                    maximum: 20000
                    minimum: 1
                    type: integer
                    description: The rated clock, without turbo.
                  baseSource:
                    enum:
                    - Cpufreq
                    - CPPC
                    - ModelName
                    type: string
                    description: Where baseMHz was found.
                  totalMHz:
                    minimum: 1
                    type: integer
                    description: 'Capacity: measuredMHz, or else maxMHz, summed over the logical CPUs.'
                  driver:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The cpufreq driver.
                  governor:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: The cpufreq governor.
                  boost:
                    type: boolean
                    description: Whether turbo is switched on.
                  policyCapMHz:
                    maximum: 20000
                    minimum: 1
                    type: integer
                    description: A limit set by policy, present only where it holds the CPUs below reportedMaxMHz.
                type: object
              pmu:
                description: The hardware performance counters that programs on this node can use.
                properties:
                  level:
                    description: '`architectural` counts cycles and instructions, `standard` adds core and L2 events, and
                      `enhanced` adds the last-level cache. `unknown` means that the probe could not run.'
                    enum:
                    - none
                    - architectural
                    - standard
                    - enhanced
                    - unknown
                    type: string
                  reason:
                    maxLength: 256
                    minLength: 1
                    type: string
                    description: Why the level is `none` or `unknown`, in one word.
                  message:
                    type: string
                    description: The same for people, with the fix where there is one.
                  events:
                    items:
                      type: string
                    type: array
                    description: The events that really counted.
                required:
                - level
                type: object
              speed:
                description: Single-thread speed on ordinary code.
                properties:
                  score:
                    description: 'Higher is faster: twice the score does the same work in half the time.'
                    minimum: 1
                    type: integer
                  benchmark:
                    description: Scores are comparable only where this is equal.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - score
                - benchmark
                type: object
            required:
            - cpu
            - pmu
            type: object
          status:
            description: What the operator made of the measurements.
            properties:
              cpuClass:
                type: string
                description: The Node's `nodecpu.dev/cpu-class` label.
              conditions:
                description: Ready, Rebooted and BelowRatedClock.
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
