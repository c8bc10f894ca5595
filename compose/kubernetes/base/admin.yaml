apiVersion: apps/v1
kind: Deployment
metadata:
  name: paidonce-admin
spec:
  replicas: 2
  selector:
    matchLabels: &role { app.kubernetes.io/component: admin }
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
          args: [serve, admin]
          envFrom:
            - secretRef: { name: paidonce-admin }
          env:
            - { name: OTEL_SERVICE_NAME, value: paidonce-admin }
          ports:
            - { name: http, containerPort: 8081 }
          # Keeps answering while the Service's other users learn that this pod is going.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
          volumeMounts:
            - { name: uploads, mountPath: /tmp }
      volumes:
        # A settlement report is kept here while it is read.
        - name: uploads
          emptyDir: { sizeLimit: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paidonce-admin
spec:
  maxUnavailable: 1
  # An outage of the database makes every pod unready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: admin }
---
apiVersion: v1
kind: Service
metadata:
  name: paidonce-admin
spec:
  selector: { app.kubernetes.io/component: admin }
  ports:
    - { name: http, port: 80, targetPort: http }
