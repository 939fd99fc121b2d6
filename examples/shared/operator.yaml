apiVersion: kadenz.dev/v1
name: shop
description: Two applications that share one queue. Each can also be installed on its own.
operatorVersion: 1.0.0

dependencies:
  - name: orders
    package: ./orders
  - name: billing
    package: ./billing
