docs:
  - https://github.com/openkruise/kruise/blob/HEAD/apis/apps/v1alpha1/cloneset_types.go
  - https://github.com/openkruise/kruise/blob/HEAD/apis/apps/v1beta1/statefulset_types.go
  - https://github.com/openkruise/kruise/blob/HEAD/apis/apps/v1alpha1/daemonset_types.go
  - https://github.com/openkruise/kruise/blob/HEAD/apis/apps/v1alpha1/broadcastjob_types.go
  - https://github.com/openkruise/kruise/blob/HEAD/apis/apps/v1alpha1/advancedcronjob_types.go
kinds:
  # A partition keeps pods at the old revision on purpose. The controller resolves it into
  # expectedUpdatedReplicas, which is left out when it is zero.
  - names: [CloneSet]
    status: required
    rules:
      - when: self.spec.updateStrategy.paused == true
        verdict: idle
        reason: its update is paused
      - when: self.status.conditions.exists(c, c.type in ['FailedScale', 'FailedUpdate'] && c.status == 'True')
        verdict: waiting
        reason: the controller failed to create, delete or update pods
      - when: >-
          !(string(self.spec.updateStrategy.partition) in ['0', '0%'])
          && self.status.availableReplicas >= self.spec.replicas
          && (!has(self.status.expectedUpdatedReplicas)
          || self.status.updatedReadyReplicas >= self.status.expectedUpdatedReplicas)
        verdict: ready
        reason: the pods outside the partition are updated
      - when: self.status.updatedReadyReplicas < self.spec.replicas
        verdict: waiting
        reason: not all pods are updated and ready
    examples:
      - verdict: waiting
        spec: {replicas: 4}
      - verdict: idle
        spec: {replicas: 4, updateStrategy: {paused: true}}
      - verdict: waiting
        spec: {replicas: 4}
        status:
          conditions: [{type: FailedUpdate, status: 'True'}]
      - verdict: ready
        spec: {replicas: 4, updateStrategy: {partition: 75%}}
        status: {replicas: 4, availableReplicas: 4, updatedReplicas: 1, updatedReadyReplicas: 1, expectedUpdatedReplicas: 1}
      - verdict: waiting
        spec: {replicas: 4, updateStrategy: {partition: 0}}
        status: {replicas: 4, availableReplicas: 4, updatedReplicas: 4, updatedReadyReplicas: 3, expectedUpdatedReplicas: 4}
      - verdict: ready
        spec: {replicas: 4}
        status: {replicas: 4, readyReplicas: 4, availableReplicas: 4, updatedReplicas: 4, updatedReadyReplicas: 4}
  # A partition and the OnDelete strategy keep pods at the old revision on purpose.
  - names: [StatefulSet]
    status: required
    rules:
      - when: self.spec.updateStrategy.rollingUpdate.paused == true
        verdict: idle
        reason: its update is paused
      - when: self.status.conditions.exists(c, c.type.startsWith('Failed') && c.status == 'True')
        verdict: waiting
        reason: the controller failed to create or update pods
      - when: >-
          self.spec.replicas > 0 && self.status.replicas == self.spec.replicas
          && self.status.updatedAvailableReplicas >= self.spec.replicas
        verdict: ready
        reason: all pods are updated and available
      - when: self.spec.updateStrategy.type == 'OnDelete' && self.status.availableReplicas >= self.spec.replicas
        verdict: ready
        reason: all pods are available
      - when: >-
          self.spec.updateStrategy.rollingUpdate.partition > 0
          && self.status.availableReplicas >= self.spec.replicas
          && (has(self.status.updatedReplicas) ? int(self.status.updatedReplicas) : 0)
          >= int(self.spec.replicas) - int(self.spec.updateStrategy.rollingUpdate.partition)
        verdict: ready
        reason: the pods outside the partition are updated
      - when: self.spec.replicas > 0 && self.spec.updateStrategy.rollingUpdate.partition > 0
        verdict: waiting
        reason: not all pods outside the partition are updated and available
    examples:
      - verdict: waiting
        spec: {replicas: 3}
      - verdict: idle
        spec: {replicas: 3, updateStrategy: {rollingUpdate: {paused: true}}}
      - verdict: waiting
        spec: {replicas: 3}
        status:
          conditions: [{type: FailedUpdatePod, status: 'True'}]
      - verdict: ready
        spec: {replicas: 3}
        status: {replicas: 3, availableReplicas: 3, updatedReplicas: 3, updatedAvailableReplicas: 3}
      - verdict: ready
        spec: {replicas: 3, updateStrategy: {type: OnDelete}}
        status: {replicas: 3, availableReplicas: 3, updatedReplicas: 0}
      - verdict: ready
        spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}
        status: {replicas: 3, availableReplicas: 3, updatedReplicas: 1}
      - verdict: waiting
        spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}
        status: {replicas: 3, readyReplicas: 3, availableReplicas: 3, updatedReplicas: 1}
  # It counts nodes, not replicas. With OnDelete, a node selector for the update or a partition in
  # percent, the status does not say how many pods are to be updated, so availability alone decides.
  - names: [DaemonSet]
    status: required
    rules:
      - when: self.spec.updateStrategy.rollingUpdate.paused == true
        verdict: idle
        reason: its update is paused
      - when: >-
          (has(self.status.numberAvailable) ? int(self.status.numberAvailable) : 0)
          < int(self.status.desiredNumberScheduled)
        verdict: waiting
        reason: some nodes have no available pod
      - when: has(self.status.desiredNumberScheduled) && self.spec.updateStrategy.type == 'OnDelete'
        verdict: ready
        reason: every node has an available pod
      - when: >-
          has(self.status.desiredNumberScheduled)
          && (has(self.spec.updateStrategy.rollingUpdate.selector)
          || string(self.spec.updateStrategy.rollingUpdate.partition).matches('^[1-9][0-9]*%$'))
        verdict: ready
        reason: every node has an available pod
      - when: >-
          int(self.status.updatedNumberScheduled) + int(self.spec.updateStrategy.rollingUpdate.partition)
          >= int(self.status.desiredNumberScheduled)
        verdict: ready
        reason: the pods outside the partition are updated
      - when: self.status.updatedNumberScheduled < self.status.desiredNumberScheduled
        verdict: waiting
        reason: some nodes run an old pod
      - when: has(self.status.desiredNumberScheduled)
        verdict: ready
        reason: all pods are updated and available
    examples:
      - verdict: waiting
      - verdict: idle
        spec: {updateStrategy: {rollingUpdate: {paused: true}}}
      - verdict: waiting
        status: {desiredNumberScheduled: 5, updatedNumberScheduled: 5}
      - verdict: ready
        spec: {updateStrategy: {type: OnDelete}}
        status: {desiredNumberScheduled: 5, numberAvailable: 5, updatedNumberScheduled: 0}
      - verdict: ready
        spec: {updateStrategy: {rollingUpdate: {partition: 60%}}}
        status: {desiredNumberScheduled: 5, numberAvailable: 5, updatedNumberScheduled: 2}
      - verdict: ready
        spec: {updateStrategy: {rollingUpdate: {partition: 3}}}
        status: {desiredNumberScheduled: 5, numberAvailable: 5, updatedNumberScheduled: 2}
      - verdict: waiting
        spec: {updateStrategy: {rollingUpdate: {partition: 3}}}
        status: {desiredNumberScheduled: 5, numberAvailable: 5, updatedNumberScheduled: 1}
      - verdict: ready
        status: {desiredNumberScheduled: 5, numberAvailable: 5, updatedNumberScheduled: 5}
  # With the completion policy Never it stays in the phase running, to serve nodes that join later.
  - names: [BroadcastJob]
    status: required
    rules:
      - when: self.status.phase == 'failed'
        verdict: failed
        reason: the job failed
      - when: >-
          self.spec.completionPolicy.type == 'Never' && self.status.phase == 'running'
          && self.status.succeeded >= self.status.desired
        verdict: ready
        reason: it has succeeded on every node
    examples:
      - verdict: waiting
      - verdict: failed
        status: {phase: failed, desired: 3, failed: 1}
      - verdict: ready
        spec: {completionPolicy: {type: Never}}
        status: {phase: running, desired: 3, succeeded: 3}
      - verdict: waiting
        spec: {completionPolicy: {type: Never}}
        status: {phase: running, desired: 3, succeeded: 2}
  # A schedule. Its status lists runs and says nothing about health.
  - names: [AdvancedCronJob]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {type: Job, active: [{kind: Job, name: nightly}]}
