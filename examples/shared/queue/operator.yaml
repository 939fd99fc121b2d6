apiVersion: kadenz.dev/v1
name: queue
description: A Valkey server that keeps its lists in memory.
operatorVersion: 1.0.0

outputs:
  - name: host
    value: "{{Name}}.{{Namespace}}.svc"

tasks:
  - name: queue
    kind: Apply
    spec:
      resources: [queue.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: queue
            tasks: [queue]
