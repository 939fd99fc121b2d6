apiVersion: kadenz.dev/v1
parameters:
  - name: REPLICAS
    description: The number of pods of the orders application.
    type: integer
    default: 1
