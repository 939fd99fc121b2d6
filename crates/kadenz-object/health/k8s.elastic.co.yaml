docs:
  - https://github.com/elastic/cloud-on-k8s/blob/HEAD/pkg/apis/beat/v1beta1/beat_types.go
  - https://github.com/elastic/cloud-on-k8s/blob/HEAD/pkg/apis/logstash/v1alpha1/logstash_types.go
  - https://github.com/elastic/cloud-on-k8s/blob/HEAD/pkg/controller/common/status.go
subgroups: true
kinds:
  # Only health speaks for the pods. The status of an association can be good before any pod exists.
  - names: [Kibana, ApmServer, EnterpriseSearch, ElasticMapsServer, Beat, Agent, Logstash]
    status: required
    rules:
      - when: self.spec.count == 0
        verdict: idle
        reason: it is scaled to zero
      - when: '!has(self.status.health)'
        verdict: waiting
        reason: the operator has not reported its health
    examples:
      - verdict: waiting
      - verdict: idle
        spec: {count: 0}
        status: {health: red}
      - verdict: waiting
        status: {associationStatus: Established}
      - verdict: waiting
        kind: Beat
        status: {health: yellow, expectedNodes: 4, availableNodes: 3}
      - verdict: ready
        status: {health: green}
