docs:
  - https://github.com/kubernetes-csi/external-snapshotter/blob/HEAD/client/apis/volumesnapshot/v1/types.go
kinds:
  # Without readyToUse the readiness is unknown. The controller retries after an error.
  - names: [VolumeSnapshot, VolumeSnapshotContent]
    status: required
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {readyToUse: false, error: {message: the driver timed out}}
      - verdict: ready
        status: {readyToUse: true}
