apiVersion: kadenz.dev/v1
name: billing
description: Takes orders off the queue.
operatorVersion: 1.0.0

dependencies:
  - name: queue
    package: ../queue
    version: ^1.0
    namespace: platform
    shared: true

tasks:
  - name: billing
    kind: Apply
    spec:
      resources: [billing.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: billing
            tasks: [billing]
