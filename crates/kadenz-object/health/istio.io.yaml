docs:
  - https://istio.io/docs/reference/config/config-status
  - https://github.com/istio/api/blob/HEAD/operator/v1alpha1/operator.proto
subgroups: true
kinds:
  # The operator reports in status.status, so silence means that it has not started.
  - names: [IstioOperator]
    status: required
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {status: RECONCILING}
      - verdict: ready
        status: {status: HEALTHY}
  # istiod writes no status on configuration by default. Its analysis, where
  # enabled, is advice: the configuration applies whatever it finds.
  - names: ['*']
    status: optional
    ignores: [observedGeneration, PassedAnalysis]
    examples:
      - kind: VirtualService
        verdict: ready
      - kind: DestinationRule
        verdict: ready
        metadata: {generation: 2}
        status:
          observedGeneration: 1
          conditions: [{type: PassedAnalysis, status: 'False'}]
      - kind: VirtualService
        verdict: waiting
        status:
          conditions: [{type: Reconciled, status: 'False'}]
