image: nginxinc/nginx-unprivileged:1.28-alpine
serviceName: gateway
# The URL to pass requests to. Required.
upstream: ""
