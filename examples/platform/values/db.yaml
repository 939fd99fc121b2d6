auth:
  database: shop
  user: shop
