docs:
  - https://github.com/minio/operator/blob/HEAD/pkg/apis/minio.min.io/v2/types.go
  - https://github.com/minio/operator/blob/HEAD/pkg/controller/main-controller.go
kinds:
  # currentState is a sentence unless it is Initialized, which it stays when drives go offline.
  - names: [Tenant]
    status: required
    rules:
      - when: self.status.currentState != 'Initialized'
        verdict: waiting
        reason: the tenant is not initialized
      - when: self.status.healthStatus == 'red'
        verdict: waiting
        reason: the tenant is offline or has no write quorum
      - when: self.status.healthStatus == 'yellow'
        verdict: waiting
        reason: some drives are offline
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {currentState: Restarting MinIO, healthStatus: green}
      - verdict: waiting
        status: {currentState: Initialized, healthStatus: red}
      - verdict: waiting
        status: {currentState: Initialized, healthStatus: yellow}
      - verdict: ready
        status: {currentState: Initialized, healthStatus: green}
