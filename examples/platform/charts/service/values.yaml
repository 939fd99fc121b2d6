image: {repository: "", tag: latest}
replicas: 1
port: 8080
env: {}
database: ""   # the release of the postgres chart to connect to, if any
