docs:
  - https://github.com/fluxcd/notification-controller/blob/HEAD/api/v1beta2/alert_types.go
  - https://github.com/fluxcd/notification-controller/blob/HEAD/api/v1beta3/alert_types.go
  - https://github.com/fluxcd/notification-controller/blob/HEAD/internal/controller/provider_controller.go
kinds:
  # Static since v1beta3. Read as v1beta2, they still promise Ready and default
  # observedGeneration to -1.
  - names: [Alert, Provider]
    status: optional
    ignores: [observedGeneration]
    examples:
      - verdict: ready
      - verdict: ready
        metadata: {generation: 1}
        status: {observedGeneration: -1}
