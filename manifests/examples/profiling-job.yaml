# Runs only on a node whose PMU counts core and L2 events, or more.
apiVersion: batch/v1
kind: Job
metadata:
  name: profile
spec:
  template:
    spec:
      nodeSelector:
        nodecpu.dev/pmu-standard: "true"
      restartPolicy: Never
      containers:
        - name: perf
          image: registry.example.com/my-benchmark
          command: [perf, stat, --, /benchmark]
          securityContext:
            capabilities: {add: [PERFMON]}
