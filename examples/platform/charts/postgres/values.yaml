image: postgres:17-alpine
storage: 1Gi
auth:
  database: postgres
  user: postgres
  password: ""   # generated if it is empty
