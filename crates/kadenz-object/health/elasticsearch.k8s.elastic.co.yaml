docs:
  - https://github.com/elastic/cloud-on-k8s/blob/HEAD/pkg/apis/elasticsearch/v1/status.go
kinds:
  # A cluster can be green while nodes are missing. CEL has no sum, so the first eight node sets are
  # added up. One node has nowhere to put replica shards, so yellow is the best that it reaches.
  - names: [Elasticsearch]
    status: required
    rules:
      - when: self.status.phase != 'Ready'
        verdict: waiting
        reason: the operator has not brought the cluster to its spec
      - when: >-
          [self.spec.nodeSets.filter(s, has(s.count)).map(s, int(s.count)) + [0, 0, 0, 0, 0, 0, 0, 0]].exists(n,
          (has(self.status.availableNodes) ? int(self.status.availableNodes) : 0)
          < n[0] + n[1] + n[2] + n[3] + n[4] + n[5] + n[6] + n[7])
        verdict: waiting
        reason: not all nodes are available
      - when: self.status.health == 'yellow' && self.status.availableNodes == 1
        verdict: ready
        reason: its only node holds all primary shards
      - when: self.status.health == 'yellow'
        verdict: waiting
        reason: some replica shards are not assigned
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {phase: MigratingData, health: green}
      - verdict: waiting
        spec: {nodeSets: [{count: 1}, {name: spare}, {count: 4}]}
        status: {phase: Ready, health: green, availableNodes: 4}
      - verdict: ready
        spec: {nodeSets: [{count: 1}]}
        status: {phase: Ready, health: yellow, availableNodes: 1}
      - verdict: waiting
        spec: {nodeSets: [{count: 2}]}
        status: {phase: Ready, health: yellow, availableNodes: 2}
      - verdict: waiting
        spec: {nodeSets: [{count: 2}]}
        status: {phase: Ready, health: red, availableNodes: 2}
      - verdict: ready
        spec: {nodeSets: [{count: 1}, {count: 4}]}
        status: {phase: Ready, health: green, availableNodes: 5}
