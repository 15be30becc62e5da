# Scales the Deployment "mail-workers" on one queue, with KEDA and Prometheus. --queue-metrics must match the queue.
# Each trigger asks for its value divided by its threshold in pods, and the larger number wins.
# An empty queue without consumers has no series, which KEDA by default reads as 0.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mail-workers
spec:
  scaleTargetRef:
    name: mail-workers
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 15
  cooldownPeriod: 600 # seconds without a waiting job before the last pod stops; keep it above your longest job
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: max(sluice_queue_depth{db="1",queue="queue:mail"})
        threshold: "100" # waiting jobs for each pod
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: max(sluice_queue_oldest_age_seconds{db="1",queue="queue:mail"})
        threshold: "30" # one more pod for each 30 s that the oldest job has waited
