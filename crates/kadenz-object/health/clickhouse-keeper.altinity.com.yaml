docs:
  - https://github.com/Altinity/clickhouse-operator/blob/HEAD/pkg/apis/clickhouse-keeper.altinity.com/v1/type_status.go
kinds:
  # The operator always reports, and Completed is the only good state.
  - names: [ClickHouseKeeperInstallation]
    status: required
    rules:
      - when: self.status.status == 'Aborted'
        verdict: waiting
        reason: the operator aborted the reconciliation
      - when: self.status.status != 'Completed'
        verdict: waiting
        reason: the reconciliation is not complete
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {status: Aborted}
      - verdict: waiting
        status: {status: InProgress, hosts: 2}
      - verdict: ready
        status: {status: Completed, hosts: 2}
