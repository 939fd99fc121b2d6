apiVersion: kadenz.dev/v1
name: orders
description: Stands in for an application. It is ready while it reaches Kafka and the cache.
operatorVersion: 1.0.0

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
