apiVersion: kadenz.dev/v1
extends: base
namespace: shop-staging
parameters: {DOMAIN: staging.shop.example}
dependencies:
  db:
    valuesFiles: [staging/db.sops.yaml]
  api:
    values: {image: {tag: v12.2.12}}
