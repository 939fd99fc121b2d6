docs:
  - https://github.com/VictoriaMetrics/operator/blob/HEAD/api/operator/v1beta1/vmservicescrape_types.go
  - https://github.com/VictoriaMetrics/operator/blob/HEAD/internal/controller/operator/factory/reconcile/status.go
kinds:
  # Configuration gets its status from the workloads that select it, if any do.
  - names:
      - VMServiceScrape
      - VMPodScrape
      - VMNodeScrape
      - VMStaticScrape
      - VMScrapeConfig
      - VMProbe
      - VMRule
      - VMUser
      - VMAlertmanagerConfig
    status: optional
    ignores: [observedGeneration]
    rules:
      - when: self.status.updateStatus == 'failed'
        verdict: waiting
        reason: a workload that selects it rejects it
    examples:
      - verdict: ready
      - verdict: waiting
        status: {updateStatus: failed}
  # Workloads report in updateStatus.
  - names: ['*']
    rules:
      - when: self.status.updateStatus == 'operational'
        verdict: ready
        reason: it is operational
      - when: self.status.updateStatus in ['expanding', 'failed']
        verdict: waiting
        reason: it is not operational
    examples:
      - kind: VMCluster
        verdict: ready
        status: {updateStatus: operational}
      - kind: VMAgent
        verdict: waiting
        status: {updateStatus: expanding}
