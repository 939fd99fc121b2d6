docs:
  - https://github.com/kubevirt/user-guide/blob/HEAD/docs/compute/run_strategies.md
  - https://github.com/kubevirt/api/blob/HEAD/core/v1/types.go
kinds:
  # A machine that is meant to be off is not Ready. Stopped alone does not tell,
  # as it is also the CRD's default. observedGeneration is that of the last boot.
  - names: [VirtualMachine]
    awaits: [Ready]
    ignores: [observedGeneration]
    rules:
      - when: >-
          (has(self.spec.running) && self.spec.running == false)
          || (has(self.spec.runStrategy) && self.spec.runStrategy == 'Halted')
        verdict: idle
        reason: it is halted
      - when: self.spec.runStrategy == 'Manual' && self.status.printableStatus == 'Stopped'
        verdict: idle
        reason: it is stopped until someone starts it
    examples:
      - verdict: idle
        spec: {running: false}
      - verdict: idle
        spec: {runStrategy: Halted}
      - verdict: idle
        spec: {runStrategy: Manual}
        status: {printableStatus: Stopped}
      - verdict: waiting
        spec: {runStrategy: Always}
        status: {printableStatus: Stopped}
      - verdict: ready
        metadata: {generation: 2}
        spec: {runStrategy: Always}
        status:
          observedGeneration: 1
          printableStatus: Running
          conditions: [{type: Ready, status: 'True'}]
