docs:
  - https://github.com/kubevirt/containerized-data-importer/blob/HEAD/doc/cdi-populators.md
  - https://github.com/kubevirt/containerized-data-importer/blob/HEAD/doc/datavolumes.md
  - https://github.com/kubevirt/containerized-data-importer/blob/HEAD/doc/waitforfirstconsumer-storage-handling.md
kinds:
  # With late-binding storage nothing is imported until a workload uses the volume.
  - names: [DataVolume]
    status: required
    rules:
      - when: self.status.phase in ['WaitForFirstConsumer', 'PendingPopulation']
        verdict: idle
        reason: it is filled when a workload first uses it
    examples:
      - verdict: idle
        status:
          phase: WaitForFirstConsumer
          conditions: [{type: Ready, status: 'False'}]
      - verdict: waiting
        status:
          phase: ImportInProgress
          conditions: [{type: Ready, status: 'False'}]
      - verdict: ready
        status:
          phase: Succeeded
          conditions: [{type: Ready, status: 'True'}]
