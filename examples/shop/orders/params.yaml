apiVersion: kadenz.dev/v1
parameters:
  - name: BROKERS
    description: Kafka's address, as HOST:PORT.
  - name: REPLICAS
    description: The number of pods.
    type: integer
    default: 1
