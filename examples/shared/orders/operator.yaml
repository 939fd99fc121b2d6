apiVersion: kadenz.dev/v1
name: orders
description: Puts an order on the queue every five seconds.
operatorVersion: 1.0.0

dependencies:
  - name: queue
    package: ../queue
    version: ^1.0
    namespace: platform
    shared: true

tasks:
  - name: orders
    kind: Apply
    spec:
      resources: [orders.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: orders
            tasks: [orders]
