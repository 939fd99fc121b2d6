docs:
  - https://github.com/external-secrets/external-secrets/blob/HEAD/pkg/controllers/generatorstate/generatorstate_controller.go
kinds:
  # The one kind here whose CRD has conditions. The controller does not store them.
  - names: [GeneratorState]
    status: optional
    examples:
      - verdict: ready
