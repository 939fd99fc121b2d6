# @TEMPLATE@ has this file expanded first, so it can read the environment.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  GREETING: {{ env "GREETING" | default "hello" | quote }}
