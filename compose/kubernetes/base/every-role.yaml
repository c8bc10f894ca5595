# Added to each role.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # The pause before a stop, and then the 25 seconds in which a role finishes its calls at the default timing.
      terminationGracePeriodSeconds: 45
      containers:
        - name: paidonce
          ports:
            - { name: ops, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: ops }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: ops }
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - { name: configuration, mountPath: /etc/paidonce, readOnly: true }
      volumes:
        - name: configuration
          configMap: { name: paidonce }
