apiVersion: kadenz.dev/v1
name: console
description: A read-only web console for Kafka.
operatorVersion: 1.0.0

tasks:
  - name: console
    kind: Apply
    spec:
      resources: [console.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: console
            tasks: [console]
