docs:
  - https://github.com/kserve/kserve/blob/HEAD/pkg/apis/serving/v1beta1/inference_service_status.go
kinds:
  # Ready stays True while the old model serves and the new one loads, or fails to load.
  - names: [InferenceService]
    status: required
    awaits: [Ready]
    rules:
      - when: self.status.conditions.exists(c, c.type == 'Stopped' && c.status == 'True')
        verdict: idle
        reason: it is stopped
      - when: self.status.modelStatus.transitionStatus == 'InProgress'
        verdict: waiting
        reason: the model is loading
      - when: self.status.modelStatus.transitionStatus in ['BlockedByFailedLoad', 'InvalidSpec']
        verdict: waiting
        reason: the model failed to load or its spec is invalid
    examples:
      - verdict: waiting
      - verdict: idle
        status:
          modelStatus: {transitionStatus: InProgress}
          conditions: [{type: Ready, status: 'False'}, {type: Stopped, status: 'True'}]
      - verdict: waiting
        status:
          modelStatus: {transitionStatus: InProgress}
          conditions: [{type: Ready, status: 'True'}]
      - verdict: waiting
        status:
          modelStatus: {transitionStatus: InvalidSpec}
          conditions: [{type: Ready, status: 'True'}]
      - verdict: ready
        status:
          modelStatus: {transitionStatus: UpToDate}
          conditions: [{type: Ready, status: 'True'}]
