docs:
  - https://github.com/prometheus-community/helm-charts/tree/cf408a2/charts/kube-prometheus-stack/charts/crds/crds
kinds:
  # These get a status only with the StatusForConfigurationResources feature
  # gate, and only once a workload selects them.
  - names: [ServiceMonitor, PodMonitor, PrometheusRule, Probe, ScrapeConfig, AlertmanagerConfig]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {bindings: []}
  # There is no Ready, and Reconciled says nothing of the pods. Only the
  # conditions carry the observed generation.
  - names: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
    awaits: [Available]
    rules:
      - when: >-
          self.status.conditions.exists(c, c.type == 'Available'
          && c.observedGeneration < self.metadata.generation)
        verdict: waiting
        reason: its latest change has not been observed
    examples:
      - verdict: waiting
        status:
          conditions: [{type: Reconciled, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: Available, status: Degraded}, {type: Reconciled, status: 'True'}]
      - verdict: waiting
        metadata: {generation: 2}
        status:
          conditions: [{type: Available, status: 'True', observedGeneration: 1}]
      - verdict: ready
        status:
          conditions: [{type: Available, status: 'True'}, {type: Reconciled, status: 'True'}]
