apiVersion: batch/v1
kind: Job
metadata:
  name: seed
  annotations:
    # Removed an hour after it has run, and not run again until it changes.
    kadenz.dev/expire-after: 1h
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: seed
          image: valkey/valkey:8.1-alpine
          command: [valkey-cli, -e, -h, store, set, visits, "1000"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
