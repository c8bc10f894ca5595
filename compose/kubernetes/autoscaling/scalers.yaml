# A message stands for a batch, and waits in its queue only once every pod already holds 256. So a few are a backlog.
# Never down to zero: timed work, such as retries and lookups, is in no queue until a pod finds it due.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: paidonce-worker
spec:
  scaleTargetRef: { name: paidonce-worker }
  minReplicaCount: 2
  maxReplicaCount: 6
  triggers:
    - type: rabbitmq
      authenticationRef: { name: paidonce-broker }
      metadata: { protocol: amqp, queueName: paidonce.worker, mode: QueueLength, value: "20" }
    - type: rabbitmq
      authenticationRef: { name: paidonce-broker }
      metadata: { protocol: amqp, queueName: paidonce.worker.surge, mode: QueueLength, value: "20" }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: paidonce-fulfilment
spec:
  scaleTargetRef: { name: paidonce-fulfilment }
  minReplicaCount: 2
  maxReplicaCount: 6
  triggers:
    - type: rabbitmq
      authenticationRef: { name: paidonce-broker }
      metadata: { protocol: amqp, queueName: paidonce.fulfilment, mode: QueueLength, value: "20" }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: paidonce-broker
spec:
  secretTargetRef:
    - { parameter: host, name: paidonce-scaler, key: AMQP_URL }
