apiVersion: kadenz.dev/v1
name: kafka
description: An Apache Kafka cluster, on ZooKeeper or on KRaft controllers.
operatorVersion: 1.0.0
appVersion: 3.9.1
kubernetesVersion: 1.27.0
url: https://kafka.apache.org

dependencies:
  - name: zookeeper
    version: ^1.0
    when: "!KRAFT"
    parameters:
      NODE_COUNT: "{{Params.NODE_COUNT}}"
      CPU: "{{Params.NODE_CPU}}"
      MEMORY: "{{Params.NODE_MEMORY}}"
      HEAP: "{{Params.NODE_HEAP}}"
      STORAGE_SIZE: "{{Params.NODE_STORAGE_SIZE}}"
      STORAGE_CLASS: "{{Params.STORAGE_CLASS}}"
      ANTI_AFFINITY: "{{Params.ANTI_AFFINITY}}"
      NODE_SELECTOR: "{{Params.NODE_SELECTOR}}"
      TOLERATIONS: "{{Params.TOLERATIONS}}"
      IMAGE: "{{Params.IMAGE}}"
      IMAGE_PULL_SECRET: "{{Params.IMAGE_PULL_SECRET}}"

outputs:
  - name: brokers
    description: The value for a client's bootstrap.servers.
    value: "{{Name}}.{{Namespace}}.svc:9092"

tasks:
  - name: config
    kind: Apply
    spec:
      resources: [config.yaml.hbs, scripts.yaml.hbs, tools.yaml.hbs, services.yaml.hbs]
  - name: controllers
    kind: Apply
    spec:
      resources: [controllers.yaml.hbs]
  - name: brokers
    kind: Apply
    spec:
      resources: [brokers.yaml.hbs]
  - name: topics
    kind: Apply
    spec:
      resources: [topics.yaml.hbs]
  - name: smoke-test
    kind: Apply
    spec:
      resources: [smoke-test.yaml.hbs]
  - name: stop-brokers
    kind: Delete
    spec:
      resources: [brokers.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: kafka
        strategy: serial
        steps:
          - name: config
            tasks: [config]
          - name: controllers
            tasks: [controllers]
          - name: brokers
            tasks: [brokers]
          - name: topics
            tasks: [topics]
  topics:
    strategy: serial
    phases:
      - name: topics
        strategy: serial
        steps:
          - name: topics
            tasks: [topics]
  smoke-test:
    strategy: serial
    phases:
      - name: smoke-test
        strategy: serial
        steps:
          - name: produce-and-consume
            tasks: [smoke-test]
  # A broker shuts down cleanly only while its controllers still answer.
  cleanup:
    strategy: serial
    phases:
      - name: kafka
        strategy: serial
        steps:
          - name: stop-brokers
            tasks: [stop-brokers]
