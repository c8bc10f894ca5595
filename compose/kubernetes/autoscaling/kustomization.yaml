# Scales the two consumers on the depth of their queues. Needs KEDA (https://keda.sh) in the cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, scalers.yaml]
patches:
  # The scaler owns the count, so applying again must not reset it.
  - target: { kind: Deployment, name: paidonce-(worker|fulfilment) }
    patch: '[{ "op": "remove", "path": "/spec/replicas" }]'
