apiVersion: kadenz.dev/v1
name: platform
description: A shop's API and storefront, with their database, monitoring and a database console
operatorVersion: 1.0.0
dependencies:
  - name: db
    helm: {chart: ./charts/postgres}
    valuesFiles: [values/db.yaml]
    labels: {tier: data}
  - name: api
    helm: {chart: ./charts/service}
    needs: [db]
    valuesFiles: [values/api.yaml]
    values:
      replicas: "{{Params.REPLICAS}}"
      database: "{{Name}}-db"
    labels: {tier: app}
  - name: web
    helm: {chart: ./charts/service}
    needs: [api]
    valuesFiles: [values/web.yaml]
    values:
      replicas: "{{Params.REPLICAS}}"
      env: {API_URL: "http://{{Name}}-api", DOMAIN: "{{Params.DOMAIN}}"}
    labels: {tier: app}
  - name: monitoring
    helm: {chart: ./charts/prometheus}
    valuesFiles: [values/monitoring.yaml]
    labels: {tier: tools}
  - name: console
    manifests: ./console
    needs: [db]
    labels: {tier: tools}
