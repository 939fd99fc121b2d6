{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ b64enc .Values.auth.password | default (dig "data" "password" (randAlphaNum 24 | b64enc) $old) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  PGHOST: {{ .Release.Name }}
  PGDATABASE: {{ quote .Values.auth.database }}
  PGUSER: {{ quote .Values.auth.user }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: postgres
          image: {{ quote .Values.image }}
          env:
            - {name: PGDATA, value: /data/postgres}
            - {name: POSTGRES_DB, value: {{ quote .Values.auth.database }}}
            - {name: POSTGRES_USER, value: {{ quote .Values.auth.user }}}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}, key: password}
          readinessProbe:
            exec:
              command: [pg_isready]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Values.storage }}
