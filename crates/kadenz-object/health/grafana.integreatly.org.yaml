docs:
  - https://github.com/grafana/grafana-operator/blob/HEAD/api/v1beta1/grafana_types.go
  - https://github.com/grafana/grafana-operator/blob/HEAD/api/v1beta1/grafanadatasource_types.go
  - https://github.com/grafana/grafana-operator/blob/HEAD/controllers/controller_shared.go
kinds:
  # stageStatus is success after every stage, and only the last stage counts.
  - names: [Grafana]
    status: required
    rules:
      - when: self.status.stage == 'complete' && self.status.stageStatus == 'success'
        verdict: ready
        reason: all stages are complete
      - when: self.status.stageStatus != 'failed'
        verdict: waiting
        reason: the operator has not completed all stages
    examples:
      - verdict: waiting
      - verdict: ready
        status: {stage: complete, stageStatus: success}
      - verdict: waiting
        status: {stage: plugins, stageStatus: success}
      - verdict: waiting
        status: {stage: pvc, stageStatus: failed}
  # Each kind has its own condition, such as DashboardSynchronized. Older releases write no
  # conditions, only a hash of what they applied and the last error.
  - names:
      - GrafanaDashboard
      - GrafanaDatasource
      - GrafanaFolder
      - GrafanaAlertRuleGroup
      - GrafanaContactPoint
      - GrafanaLibraryPanel
      - GrafanaMuteTiming
      - GrafanaNotificationPolicy
      - GrafanaNotificationTemplate
    status: required
    rules:
      - when: self.status.NoMatchingInstances == true
        verdict: waiting
        reason: no ready grafana instance matches its selector
      - when: self.status.conditions.exists(c, c.type in ['NoMatchingInstance', 'NoMatchingFolder'] && c.status == 'True')
        verdict: waiting
        reason: the grafana instance or folder that it names is not there
      - when: self.status.conditions.exists(c, c.type in ['InvalidSpec', 'NotificationPolicyLoopDetected'] && c.status == 'True')
        verdict: waiting
        reason: the spec is invalid
      - when: >-
          self.status.conditions.exists(c, c.type.endsWith('Synchronized') && (c.status != 'True'
          || (has(c.observedGeneration) && c.observedGeneration < self.metadata.generation)))
        verdict: waiting
        reason: the latest spec is not applied to every instance
      - when: self.status.conditions.exists(c, c.type.endsWith('Synchronized'))
        verdict: ready
        reason: it is applied to every instance
      - when: >-
          !has(self.status.conditions) && self.status.hash != ''
          && (!has(self.status.lastMessage) || self.status.lastMessage == '')
        verdict: ready
        reason: it is applied
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {NoMatchingInstances: true, hash: a1}
      - verdict: waiting
        status:
          conditions: [{type: NoMatchingFolder, status: 'True'}, {type: DashboardSynchronized, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: InvalidSpec, status: 'True'}, {type: DashboardSynchronized, status: 'True'}]
      - verdict: waiting
        metadata: {generation: 5}
        status:
          conditions: [{type: DashboardSynchronized, status: 'True', observedGeneration: 4}]
      - verdict: ready
        metadata: {generation: 5}
        status:
          conditions: [{type: DashboardSynchronized, status: 'True', observedGeneration: 5}]
      - verdict: ready
        kind: GrafanaDatasource
        status: {hash: a1}
