docs:
  - https://github.com/open-policy-agent/frameworks/blob/HEAD/constraint/pkg/apis/templates/v1/constrainttemplate_types.go
kinds:
  # A template's constraints cannot be applied before Gatekeeper has created their CRD.
  - names: [ConstraintTemplate]
    status: required
    rules:
      - when: self.status.byPod.exists(p, has(p.errors) && size(p.errors) > 0)
        verdict: waiting
        reason: a Gatekeeper pod reports errors in it
      - when: self.status.byPod.exists(p, p.observedGeneration < self.metadata.generation)
        verdict: waiting
        reason: a Gatekeeper pod has not loaded its latest change
      - when: self.status.created == true
        verdict: ready
        reason: its CRD is created
    examples:
      - verdict: waiting
      - verdict: waiting
        status:
          created: true
          byPod: [{id: a, errors: [{code: ingest_error, message: bad rule}]}]
      - verdict: waiting
        metadata: {generation: 2}
        status:
          created: true
          byPod: [{id: a, observedGeneration: 1}]
      - verdict: ready
        metadata: {generation: 1}
        status:
          created: true
          byPod: [{id: a, observedGeneration: 1}]
