# Celery workers behind one central exporter, compared task by task. Needs the Helm value prometheus.url.
apiVersion: nodecpu.dev/v1alpha1
kind: ProcessingTimeMonitor
metadata:
  name: celery
spec:
  source: Prometheus
  selector:
    matchLabels: {app: celery-worker}
  metric:
    name: celery_task_runtime
    podLabel: hostname
    groupBy: [name]
  window: 2m
