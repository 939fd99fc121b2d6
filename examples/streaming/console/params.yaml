apiVersion: kadenz.dev/v1
parameters:
  - name: BROKERS
    description: Kafka's bootstrap servers.
