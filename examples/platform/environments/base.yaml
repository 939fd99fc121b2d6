# What staging and production have in common.
apiVersion: kadenz.dev/v1
instance: shop
parameters: {REPLICAS: 2}
dependencies:
  db:
    values: {storage: 10Gi}
