docs:
  - https://github.com/tektoncd/pipeline/blob/HEAD/pkg/apis/pipeline/v1/pipelinerun_types.go
kinds:
  # Succeeded is Unknown during the run, so False is final. A run can be created on hold.
  - names: [PipelineRun]
    awaits: [Succeeded]
    rules:
      - when: self.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')
        verdict: failed
        reason: it ended without success
      - when: self.spec.status == 'PipelineRunPending'
        verdict: idle
        reason: it is on hold
    examples:
      - verdict: failed
        status:
          conditions: [{type: Succeeded, status: 'False'}]
      - verdict: idle
        spec: {status: PipelineRunPending}
      - verdict: waiting
        status:
          conditions: [{type: Succeeded, status: Unknown}]
      - verdict: ready
        status:
          conditions: [{type: Succeeded, status: 'True'}]
