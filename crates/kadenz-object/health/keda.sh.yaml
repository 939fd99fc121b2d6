docs:
  - https://github.com/kedacore/keda/blob/HEAD/apis/keda/v1alpha1/condition_types.go
  - https://github.com/kedacore/keda/blob/HEAD/apis/keda/v1alpha1/triggerauthentication_types.go
kinds:
  # Ready can be True while a trigger fails and the fallback replica count is in force.
  - names: [ScaledObject, ScaledJob]
    status: required
    awaits: [Ready]
    rules:
      - when: >-
          self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
          && !self.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
        verdict: waiting
        reason: a trigger is failing and the fallback is active
    examples:
      - verdict: waiting
      - verdict: waiting
        status:
          conditions: [{type: Ready, status: 'True'}, {type: Fallback, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Ready, status: 'True'}, {type: Active, status: 'False'}, {type: Fallback, status: Unknown}]
      - verdict: idle
        status:
          conditions: [{type: Ready, status: Unknown}, {type: Paused, status: 'True'}]
  # The status only lists the objects that use it.
  - names: [TriggerAuthentication, ClusterTriggerAuthentication]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {scaledobjects: worker}
