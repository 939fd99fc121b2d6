apiVersion: kadenz.dev/v1
instance: shop
namespace: shop-dev
dependencies:
  api:
    values: {env: {PGRST_LOG_LEVEL: debug}}
  monitoring: {enabled: false}
