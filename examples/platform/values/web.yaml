image: {repository: nginxinc/nginx-unprivileged, tag: 1.27-alpine}
port: 8080
