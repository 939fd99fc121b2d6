apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  prometheus.yml: |
    rule_files: [rules.yml]
    scrape_configs:
      - {job_name: prometheus, static_configs: [{targets: ["localhost:9090"]}]}
  rules.yml: |
    groups:
      - name: shop
        rules: {{ toJson .Values.rules }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: prometheus
          image: {{ quote .Values.image }}
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}}
