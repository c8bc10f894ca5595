# The only pod with the password of the schema's owner. New pods refuse to start until it has run.
apiVersion: batch/v1
kind: Job
metadata:
  name: paidonce-migrate
spec:
  # A Job cannot be changed, so it makes way for the next upgrade's.
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: paidonce
          args: [migrate]
          envFrom:
            - secretRef: { name: paidonce-migrate }
