docs:
  - https://fluxoperator.dev/docs/crd/helmrepository
  - https://github.com/fluxcd/source-controller/blob/HEAD/api/v1/helmrepository_types.go
kinds:
  # An OCI repository only holds an address, and keeps the CRD's default
  # observedGeneration of -1. The second rule restores that check for the others.
  - names: [HelmRepository]
    awaits: [Ready]
    ignores: [observedGeneration]
    rules:
      - when: self.spec.type == 'oci'
        verdict: ready
        reason: an OCI repository is never fetched
      - when: self.status.observedGeneration < self.metadata.generation
        verdict: waiting
        reason: its latest change has not been fetched
    examples:
      - verdict: ready
        spec: {type: oci}
      - verdict: ready
        metadata: {generation: 1}
        spec: {type: oci}
        status: {observedGeneration: -1}
      - verdict: waiting
        metadata: {generation: 2}
        status:
          observedGeneration: 1
          conditions: [{type: Ready, status: 'True'}]
      - verdict: ready
        metadata: {generation: 2}
        status:
          observedGeneration: 2
          conditions: [{type: Ready, status: 'True'}]
