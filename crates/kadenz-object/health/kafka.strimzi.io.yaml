docs:
  - https://github.com/strimzi/strimzi-kafka-operator/blob/HEAD/api/src/main/java/io/strimzi/api/kafka/model/nodepool/KafkaNodePoolStatus.java
  - https://github.com/strimzi/strimzi-kafka-operator/blob/HEAD/api/src/main/java/io/strimzi/api/kafka/model/rebalance/KafkaRebalanceState.java
  - https://github.com/strimzi/proposals/blob/HEAD/078-auto-rebalancing-cluster-scaling.md
kinds:
  # A pool has no Ready condition, and its status is written only when its Kafka
  # is reconciled, which may be installed later. The Kafka answers for the brokers.
  - names: [KafkaNodePool]
    status: optional
    ignores: [observedGeneration, Warning]
    examples:
      - verdict: ready
        spec: {replicas: 3}
      - verdict: ready
        metadata: {generation: 1}
        spec: {replicas: 3}
        status: {observedGeneration: 1, conditions: []}
      - verdict: ready
        metadata: {generation: 2}
        spec: {replicas: 3}
        status: {observedGeneration: 1, conditions: [], replicas: 1, nodeIds: [0]}
  # The state is the type of the one true condition. The operator skips a
  # template, and a proposal rests until someone approves it.
  - names: [KafkaRebalance]
    awaits: [Ready]
    rules:
      - when: self.metadata.annotations['strimzi.io/rebalance-template'] == 'true'
        verdict: ready
        reason: a template is never run
      - when: >-
          self.status.conditions.exists(c, c.type == 'ProposalReady' && c.status == 'True')
          && !(has(self.metadata.annotations) && self.metadata.annotations.exists(k,
          (k == 'strimzi.io/rebalance-auto-approval' && self.metadata.annotations[k] == 'true')
          || (k == 'strimzi.io/rebalance' && self.metadata.annotations[k] in ['approve', 'refresh'])))
        verdict: idle
        reason: its proposal awaits approval
    examples:
      - verdict: waiting
      - verdict: ready
        metadata:
          annotations: {strimzi.io/rebalance-template: 'true'}
      - verdict: idle
        status:
          conditions: [{type: ProposalReady, status: 'True'}]
      - verdict: waiting
        metadata:
          annotations: {strimzi.io/rebalance-auto-approval: 'true'}
        status:
          conditions: [{type: ProposalReady, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: Rebalancing, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Ready, status: 'True'}]
  # A topic that the operator is told to leave alone reports Unmanaged in place of Ready.
  - names: [KafkaTopic]
    awaits: [Ready]
    rules:
      - when: self.status.conditions.exists(c, c.type == 'Unmanaged' && c.status == 'True')
        verdict: idle
        reason: it is unmanaged
    examples:
      - verdict: waiting
      - verdict: idle
        status:
          conditions: [{type: Unmanaged, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Ready, status: 'True'}]
  # Ready is absent, not False, until these are ready.
  - names: [Kafka, KafkaBridge, KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaUser]
    awaits: [Ready]
    examples:
      - verdict: waiting
        status: {conditions: []}
      - verdict: waiting
        status:
          conditions: [{type: NotReady, status: 'True', reason: Creating}]
      - verdict: ready
        status:
          conditions: [{type: Warning, status: 'True'}, {type: Ready, status: 'True'}]
