apiVersion: kadenz.dev/v1
name: mirror
description: A registry from an operator package, a gateway from a Helm chart, and a check from a kustomization.
operatorVersion: 1.0.0

dependencies:
  - name: registry
    version: ^1.0
    parameters:
      STORAGE_QUOTA: 5Gi
  - name: gateway
    helm: {chart: ./gateway}
    values:
      serviceName: pull
      upstream: "{{Deps.registry.url}}"
  - name: check
    kustomize: ./check
    needs: [gateway]
    patches:
      - target: {kind: CronJob, name: pull-check}
        merge: {spec: {schedule: "*/10 * * * *"}}
