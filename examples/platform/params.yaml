apiVersion: kadenz.dev/v1
parameters:
  - name: REPLICAS
    description: Pods of the API, and of the storefront
    type: integer
    default: 1
  - name: DOMAIN
    description: The storefront's public name
    default: shop.localhost
