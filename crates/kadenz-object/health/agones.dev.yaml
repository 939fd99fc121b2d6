docs:
  - https://github.com/googleforgames/agones/blob/HEAD/pkg/apis/agones/v1/fleet.go
  - https://github.com/googleforgames/agones/blob/HEAD/pkg/apis/agones/v1/gameserver.go
kinds:
  # A server that is allocated or reserved is healthy, but leaves readyReplicas.
  - names: [Fleet, GameServerSet]
    status: required
    rules:
      - when: >-
          self.spec.replicas > 0 && self.status.readyReplicas + self.status.allocatedReplicas
          + self.status.reservedReplicas >= self.spec.replicas
        verdict: ready
        reason: its servers are ready, reserved or allocated
    examples:
      - verdict: ready
        spec: {replicas: 3}
        status: {replicas: 3, readyReplicas: 1, allocatedReplicas: 1, reservedReplicas: 1}
      - verdict: waiting
        spec: {replicas: 3}
        status: {replicas: 3, readyReplicas: 1, allocatedReplicas: 1, reservedReplicas: 0}
  # Reserved and Allocated come after Ready; Scheduled and RequestReady before it.
  - names: [GameServer]
    rules:
      - when: self.status.state in ['Ready', 'Reserved', 'Allocated']
        verdict: ready
        reason: it takes connections
      - when: 'true'
        verdict: waiting
        reason: it does not take connections
    examples:
      - verdict: ready
        status: {state: Allocated}
      - verdict: waiting
        status: {state: RequestReady}
