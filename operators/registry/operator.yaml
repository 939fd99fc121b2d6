apiVersion: kadenz.dev/v1
name: registry
description: A container registry (CNCF Distribution).
operatorVersion: 1.0.0
appVersion: 2.8.3
kubernetesVersion: 1.27.0
url: https://distribution.github.io/distribution/

outputs:
  - name: address
    description: The host and port inside the cluster.
    value: "{{Name}}.{{Namespace}}.svc:{{Params.PORT}}"
  - name: url
    description: The same, with its scheme.
    value: "http{{#if Params.TLS_CERTIFICATE}}s{{/if}}://{{Name}}.{{Namespace}}.svc:{{Params.PORT}}"

tasks:
  - name: registry
    kind: Apply
    spec:
      resources: [config.yaml.hbs, claim.yaml.hbs, service.yaml.hbs, workload.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: registry
        strategy: serial
        steps:
          - name: registry
            tasks: [registry]
