docs:
  - https://github.com/kiali/kiali.io/blob/HEAD/content/en/docs/Installation/installation-guide/creating-updating-kiali-cr.md
  - https://github.com/operator-framework/operator-sdk/blob/HEAD/internal/ansible/controller/status/utils.go
kinds:
  # An Ansible operator: Running is True during a reconciliation and after it, and its reason tells which.
  - names: [Kiali]
    status: required
    rules:
      - when: self.status.conditions.exists(c, c.type == 'Failure' && c.status == 'True')
        verdict: waiting
        reason: the last reconciliation failed
      - when: self.status.conditions.exists(c, c.type == 'Running' && c.status == 'True' && c.reason == 'Successful')
        verdict: ready
        reason: the last reconciliation succeeded
      - when: has(self.status)
        verdict: waiting
        reason: the reconciliation has not finished
    examples:
      - verdict: waiting
      - verdict: waiting
        status:
          conditions: [{type: Running, status: 'False', reason: Running}, {type: Failure, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Running, status: 'True', reason: Successful}]
      - verdict: waiting
        status:
          conditions: [{type: Running, status: 'True', reason: Running}]
