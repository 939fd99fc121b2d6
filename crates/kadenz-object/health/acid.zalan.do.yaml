docs:
  - https://github.com/zalando/postgres-operator/blob/HEAD/pkg/apis/acid.zalan.do/v1/const.go
kinds:
  # The operator gives every cluster a PostgresClusterStatus.
  - names: [postgresql]
    status: required
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {PostgresClusterStatus: SyncFailed}
      - verdict: ready
        status: {PostgresClusterStatus: Running}
