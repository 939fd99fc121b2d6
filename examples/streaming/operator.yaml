apiVersion: kadenz.dev/v1
name: streaming
description: Kafka with its topics, and an optional web console.
operatorVersion: 1.0.0

dependencies:
  - name: kafka
    version: ^1.0
    parameters:
      BROKER_COUNT: "{{Params.BROKER_COUNT}}"
      TOPICS:
        - name: orders
          partitions: 6
        - name: customers
          config: {cleanup.policy: compact}
  - name: console
    package: ./console
    when: CONSOLE
    parameters:
      # Reading an output is what makes the console wait for Kafka.
      BROKERS: "{{Deps.kafka.brokers}}"

outputs:
  - name: brokers
    value: "{{Deps.kafka.brokers}}"
