# Your overlay adds the image and the ConfigMap. docs/operate.md has one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [migrate.yaml, ingest.yaml, worker.yaml, fulfilment.yaml, admin.yaml, network.yaml]
labels:
  - pairs: { app.kubernetes.io/name: paidonce }
    includeSelectors: true
patches:
  - path: every-pod.yaml
    target: { kind: Deployment|Job }
  - path: every-role.yaml
    target: { kind: Deployment }
