apiVersion: apps/v1
kind: Deployment
metadata:
  name: paidonce-fulfilment
spec:
  replicas: 2
  selector:
    matchLabels: &role { app.kubernetes.io/component: fulfilment }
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
          args: [serve, fulfilment]
          envFrom:
            - secretRef: { name: paidonce-fulfilment }
          env:
            - { name: OTEL_SERVICE_NAME, value: paidonce-fulfilment }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paidonce-fulfilment
spec:
  maxUnavailable: 1
  # An outage of the database makes every pod unready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: fulfilment }
