docs:
  - https://github.com/open-policy-agent/gatekeeper/blob/HEAD/apis/status/v1beta1/constraintpodstatus_types.go
kinds:
  # Each Gatekeeper pod reports for itself. Violations concern other objects.
  - names: ['*']
    rules:
      - when: >-
          size(self.status.byPod) > 0 && self.status.byPod.all(p, has(p.enforced) && p.enforced
          && p.observedGeneration >= self.metadata.generation)
        verdict: ready
        reason: every Gatekeeper pod has loaded it
      - when: 'true'
        verdict: waiting
        reason: not every Gatekeeper pod has loaded it
    examples:
      - kind: RequiredLabels
        verdict: waiting
      - kind: RequiredLabels
        verdict: waiting
        metadata: {generation: 2}
        status:
          byPod: [{id: a, enforced: true, observedGeneration: 1}]
      - kind: RequiredLabels
        verdict: ready
        metadata: {generation: 1}
        status:
          totalViolations: 3
          byPod: [{id: a, enforced: true, observedGeneration: 1}]
