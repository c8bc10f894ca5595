apiVersion: apps/v1
kind: Deployment
metadata:
  name: paidonce-ingest
spec:
  replicas: 2
  selector:
    matchLabels: &role { app.kubernetes.io/component: ingest }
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
          args: [serve, ingest]
          envFrom:
            - secretRef: { name: paidonce-ingest }
          env:
            - { name: OTEL_SERVICE_NAME, value: paidonce-ingest }
          ports:
            - { name: http, containerPort: 8080 }
          # Keeps answering while the Service's other users learn that this pod is going.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paidonce-ingest
spec:
  maxUnavailable: 1
  # An outage of the database makes every pod unready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: ingest }
---
apiVersion: v1
kind: Service
metadata:
  name: paidonce-ingest
spec:
  selector: { app.kubernetes.io/component: ingest }
  ports:
    - { name: http, port: 80, targetPort: http }
