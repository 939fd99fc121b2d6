apiVersion: batch/v1
kind: CronJob
metadata:
  name: check
spec:
  schedule: "@hourly"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 60
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: check
              image: busybox:1.37
              command: [wget, -qO-, $(URL)]
              envFrom:
                - configMapRef:
                    name: check
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
