# A model server with no histogram: one counter totals the time, and another counts the requests.
apiVersion: nodecpu.dev/v1alpha1
kind: ProcessingTimeMonitor
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app: inference}
  metric:
    name: request_duration_us_total
    countName: requests_total
    port: metrics
    groupBy: [model]
