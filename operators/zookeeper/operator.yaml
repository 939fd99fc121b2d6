apiVersion: kadenz.dev/v1
name: zookeeper
description: An Apache ZooKeeper ensemble.
operatorVersion: 1.0.0
appVersion: 3.8.4
kubernetesVersion: 1.27.0
url: https://zookeeper.apache.org

outputs:
  - name: uri
    description: The connection string for clients.
    value: "{{Name}}.{{Namespace}}.svc:2181"

tasks:
  - name: ensemble
    kind: Apply
    spec:
      resources: [config.yaml.hbs, services.yaml.hbs, servers.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: zookeeper
        strategy: serial
        steps:
          - name: ensemble
            tasks: [ensemble]
