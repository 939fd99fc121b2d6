apiVersion: kadenz.dev/v1
extends: base
namespace: shop
waves: [[prod-canary], [prod-main]]
parameters: {REPLICAS: 3, DOMAIN: shop.example}
dependencies:
  db:
    valuesFiles: [prod/db.sops.yaml]
    values: {storage: 100Gi}
  console: {enabled: false}
