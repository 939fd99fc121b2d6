docs:
  - https://github.com/actions/actions-runner-controller/blob/HEAD/apis/actions.github.com/v1alpha1/autoscalingrunnerset_types.go
kinds:
  # Its status counts runners. Releases without a phase write none while no job needs a runner.
  - names: [AutoscalingRunnerSet]
    status: optional
    examples:
      - verdict: ready
      - verdict: waiting
        status: {phase: Pending, currentRunners: 0}
