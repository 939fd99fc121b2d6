docs:
  - https://github.com/vmware-tanzu/helm-charts/tree/73466ca/charts/velero/crds
  - https://github.com/vmware-tanzu/velero/blob/HEAD/internal/storage/storagelocation.go
  - https://github.com/vmware-tanzu/velero/blob/HEAD/pkg/apis/velero/v1/volume_snapshot_location_type.go
kinds:
  # The CRD has a phase, but Velero does not validate snapshot locations.
  - names: [VolumeSnapshotLocation]
    status: optional
    examples:
      - verdict: ready
  # The phase comes from validation, which a frequency of zero turns off.
  - names: [BackupStorageLocation]
    status: required
    rules:
      - when: >-
          self.spec.validationFrequency in ['0', '0s']
          && !(has(self.status) && has(self.status.phase))
        verdict: ready
        reason: its validation is turned off
    examples:
      - verdict: waiting
      - verdict: ready
        spec: {validationFrequency: 0s}
      - verdict: ready
        status: {phase: Available}
  # These run once. Some phases on the way, such as ReadyToStart, sound final.
  - names: [Backup, Restore]
    status: required
    rules:
      - when: self.status.phase in ['Failed', 'PartiallyFailed', 'FailedValidation']
        verdict: failed
        reason: it ended with errors
      - when: self.status.phase != 'Completed'
        verdict: waiting
        reason: it has not completed
    examples:
      - verdict: failed
        status: {phase: PartiallyFailed}
      - verdict: waiting
        status: {phase: ReadyToStart}
      - verdict: ready
        status: {phase: Completed}
