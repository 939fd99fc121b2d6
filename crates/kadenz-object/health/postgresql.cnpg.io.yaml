docs:
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/docs/src/declarative_hibernation.md
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/api/v1/cluster_types.go
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/api/v1/backup_types.go
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/api/v1/database_types.go
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/api/v1/pooler_types.go
  - https://github.com/cloudnative-pg/cloudnative-pg/blob/HEAD/api/v1/scheduledbackup_types.go
kinds:
  # The phase is a sentence. It stays healthy in hibernation, with no instance running.
  - names: [Cluster]
    status: required
    rules:
      - when: self.metadata.annotations['cnpg.io/hibernation'] == 'on'
        verdict: idle
        reason: it is hibernated
      - when: >-
          (has(self.status.readyInstances) ? int(self.status.readyInstances) : 0) < int(self.spec.instances)
        verdict: waiting
        reason: not all instances are ready
      - when: self.status.phase == 'Cluster in healthy state'
        verdict: ready
        reason: the cluster is healthy
      - when: has(self.status.phase)
        verdict: waiting
        reason: the cluster is not in its healthy phase
    examples:
      - verdict: waiting
      - verdict: idle
        metadata: {annotations: {cnpg.io/hibernation: 'on'}}
        spec: {instances: 2}
        status: {phase: Cluster in healthy state}
      - verdict: waiting
        spec: {instances: 2}
        status: {phase: Cluster in healthy state}
      - verdict: ready
        spec: {instances: 2}
        status: {phase: Cluster in healthy state, readyInstances: 2}
      - verdict: waiting
        spec: {instances: 2}
        status: {phase: Switchover in progress, readyInstances: 2}
  # It runs once, and the phase started is not an end.
  - names: [Backup]
    status: required
    rules:
      - when: self.status.phase == 'failed'
        verdict: failed
        reason: the backup failed
      - when: self.status.phase != 'completed'
        verdict: waiting
        reason: the backup is not complete
    examples:
      - verdict: waiting
      - verdict: failed
        status: {phase: failed}
      - verdict: waiting
        status: {phase: started}
      - verdict: ready
        status: {phase: completed}
  # It reports through the boolean applied.
  - names: [Database]
    status: required
    rules:
      - when: self.status.applied == true
        verdict: ready
        reason: it is applied
      - when: self.status.applied == false
        verdict: waiting
        reason: it could not be applied
    examples:
      - verdict: waiting
      - verdict: ready
        status: {applied: true}
      - verdict: waiting
        status: {applied: false, message: the owner does not exist}
  # Their status holds secret versions, a pod count and times, and nothing about health.
  - names: [Pooler, ScheduledBackup]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        kind: ScheduledBackup
        status: {lastCheckTime: '2030-01-01T00:00:00Z'}
