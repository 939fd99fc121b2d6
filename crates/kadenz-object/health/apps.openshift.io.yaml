docs:
  - https://github.com/openshift/api/blob/HEAD/apps/v1/types.go
kinds:
  # Progressing stays True after a rollout, and only its reason says that the rollout is over.
  # A test configuration is scaled to zero at that point.
  - names: [DeploymentConfig]
    status: required
    ignores: [Progressing]
    rules:
      - when: >-
          self.spec.test == true && self.status.conditions.exists(c,
          c.type == 'Progressing' && has(c.reason) && c.reason == 'NewReplicationControllerAvailable')
        verdict: idle
        reason: it is a test deployment that has run
      - when: self.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False')
        verdict: waiting
        reason: the latest version failed to roll out
      - when: >-
          self.spec.replicas > 0 && !self.status.conditions.exists(c,
          c.type == 'Progressing' && has(c.reason) && c.reason == 'NewReplicationControllerAvailable')
        verdict: waiting
        reason: the latest version is not rolled out
    examples:
      - verdict: waiting
        spec: {replicas: 2}
      - verdict: idle
        spec: {replicas: 2, test: true}
        status:
          conditions:
            - {type: Available, status: 'False'}
            - {type: Progressing, status: 'True', reason: NewReplicationControllerAvailable}
      - verdict: waiting
        spec: {replicas: 2}
        status:
          conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'False'}]
      - verdict: waiting
        spec: {replicas: 2}
        status:
          conditions: [{type: Available, status: 'True'}, {type: Progressing, status: Unknown}]
      - verdict: ready
        spec: {replicas: 2}
        status:
          replicas: 2
          readyReplicas: 2
          availableReplicas: 2
          updatedReplicas: 2
          conditions:
            - {type: Available, status: 'True'}
            - {type: Progressing, status: 'True', reason: NewReplicationControllerAvailable}
