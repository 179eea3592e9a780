# Compares the pods labelled app=consumer on the histogram that they serve at port 8080.
apiVersion: nodecpu.dev/v1alpha1
kind: ProcessingTimeMonitor
metadata:
  name: consumers
spec:
  selector:
    matchLabels: {app: consumer}
  metric:
    name: message_processing_seconds
    port: 8080
