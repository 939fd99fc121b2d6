apiVersion: kadenz.dev/v1
name: shop
operatorVersion: 1.0.0
dependencies:
  - name: kafka                             # built into kadenz, and brings ZooKeeper
    version: ^1.0
  - name: cache
    helm: {chart: ./cache}                  # or {chart: NAME, repo: URL}
    namespace: platform
    shared: true                            # installed once, removed with its last user
  - name: orders
    package: ./orders                       # a folder with an operator.yaml of its own
    needs: [cache]
    parameters:
      BROKERS: "{{Deps.kafka.brokers}}"     # kafka's address, so this waits for kafka too
      REPLICAS: "{{Params.REPLICAS}}"       # a setting that params.yaml declares
  - name: dashboards
    manifests: ./dashboards                 # or kustomize:, or flux:
