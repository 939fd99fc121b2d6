apiVersion: kadenz.dev/v1
parameters:
  - name: BROKER_COUNT
    description: The number of Kafka brokers.
    type: integer
    default: 3
  - name: CONSOLE
    description: Run a read-only web console.
    type: boolean
    default: true
