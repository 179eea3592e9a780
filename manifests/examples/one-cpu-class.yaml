# Keeps replicas on one CPU class while it has room, and never leaves one Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consumer
spec:
  replicas: 4
  selector:
    matchLabels: {app: consumer}
  template:
    metadata:
      labels: {app: consumer}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: nodecpu.dev/cpu-class, operator: In, values: [zen3-3200]}
      containers:
        - name: consumer
          image: registry.example.com/my-consumer
          ports:
            - {name: metrics, containerPort: 8080}
