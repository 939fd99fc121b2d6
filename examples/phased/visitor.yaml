# No number, so this goes last. It restarts when the settings change.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: visitor
spec:
  selector:
    matchLabels:
      app: visitor
  template:
    metadata:
      labels:
        app: visitor
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 1
      containers:
        - name: visitor
          image: valkey/valkey:8.1-alpine
          command:
            - sh
            - -c
            - while sleep 5; do echo "$GREETING, visitor $(valkey-cli -h store incr visits)"; done
          envFrom:
            - configMapRef:
                name: settings
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
