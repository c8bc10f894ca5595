# Anyone may reach the callback port. The API and the metrics take callers from this namespace,
# and from those that have the label paidonce/access=true.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: paidonce
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: paidonce }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
    - ports: [{ port: 8081 }, { port: 9464 }]
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: { paidonce/access: "true" }
