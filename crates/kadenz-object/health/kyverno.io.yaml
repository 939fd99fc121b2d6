docs:
  - https://github.com/kyverno/kyverno/blob/HEAD/pkg/controllers/cleanup/controller.go
kinds:
  # The CRDs have conditions, but the controller writes only the time of the last run.
  - names: [CleanupPolicy, ClusterCleanupPolicy]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {lastExecutionTime: '2025-01-01T00:00:00Z'}
