apiVersion: apps/v1
kind: Deployment
metadata:
  name: paidonce-worker
spec:
  replicas: 2
  selector:
    matchLabels: &role { app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: *role
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *role
      containers:
        - name: paidonce
          args: [serve, worker]
          envFrom:
            - secretRef: { name: paidonce-worker }
          env:
            - { name: OTEL_SERVICE_NAME, value: paidonce-worker }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paidonce-worker
spec:
  maxUnavailable: 1
  # An outage of the database makes every pod unready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: worker }
