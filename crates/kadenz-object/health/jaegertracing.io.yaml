docs:
  - https://github.com/jaegertracing/jaeger-operator/blob/HEAD/apis/v1/jaeger_types.go
kinds:
  # The phase is empty until the instance is Running or Failed.
  - names: [Jaeger]
    status: required
    examples:
      - verdict: waiting
        status: {phase: '', version: ''}
      - verdict: ready
        status: {phase: Running}
