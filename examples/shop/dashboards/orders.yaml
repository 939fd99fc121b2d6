# A dashboard, with the label by which Grafana's sidecar finds it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-dashboard
  labels:
    grafana_dashboard: "1"
data:
  orders.json: |
    {"title": "Orders", "panels": []}
