docs:
  - https://github.com/longhorn/longhorn-manager/blob/HEAD/k8s/pkg/apis/longhorn/v1beta2/backuptarget.go
  - https://github.com/longhorn/longhorn-manager/blob/HEAD/k8s/pkg/apis/longhorn/v1beta2/recurringjob.go
  - https://github.com/longhorn/longhorn-manager/blob/HEAD/k8s/pkg/apis/longhorn/v1beta2/volume.go
kinds:
  # A volume is detached, and of unknown robustness, until a pod uses it.
  - names: [Volume]
    rules:
      - when: self.status.restoreRequired == true && !(has(self.status.isStandby) && self.status.isStandby)
        verdict: waiting
        reason: it is being restored
      - when: >-
          (self.status.state == 'attached' && self.status.robustness == 'healthy')
          || (self.status.state == 'detached' && self.status.robustness != 'faulted')
        verdict: ready
        reason: it is usable
      - when: 'true'
        verdict: waiting
        reason: it is in transition, degraded or faulted
    examples:
      - verdict: waiting
        status: {state: attached, robustness: healthy, restoreRequired: true}
      - verdict: ready
        status: {state: detached, robustness: unknown}
      - verdict: ready
        status: {state: attached, robustness: healthy}
      - verdict: waiting
        status: {state: detached, robustness: faulted}
  # Its conditions describe the latest run, which may be days away.
  - names: [RecurringJob]
    rules:
      - when: 'true'
        verdict: ready
        reason: it runs on a schedule
    examples:
      - verdict: ready
  # A healthy target has only Unavailable=False, and one without a URL is never available.
  - names: [BackupTarget]
    status: required
    rules:
      - when: "!has(self.spec.backupTargetURL) || self.spec.backupTargetURL == ''"
        verdict: idle
        reason: it has no URL
      - when: self.status.available == true
        verdict: ready
        reason: it is available
    examples:
      - verdict: idle
        spec: {backupTargetURL: ''}
      - verdict: waiting
        spec: {backupTargetURL: 's3://backups@eu/'}
      - verdict: ready
        spec: {backupTargetURL: 's3://backups@eu/'}
        status:
          available: true
          conditions: [{type: Unavailable, status: 'False'}]
