docs:
  - https://github.com/apache/flink-kubernetes-operator/blob/HEAD/flink-kubernetes-operator-api/src/main/java/org/apache/flink/kubernetes/operator/api/status/CommonStatus.java
  - https://github.com/apache/flink-kubernetes-operator/blob/HEAD/flink-kubernetes-operator-api/src/main/java/org/apache/flink/kubernetes/operator/api/status/JobManagerDeploymentStatus.java
  - https://github.com/apache/flink-kubernetes-operator/blob/HEAD/flink-kubernetes-operator-api/src/main/java/org/apache/flink/kubernetes/operator/api/spec/JobState.java
kinds:
  # A streaming job never ends, so RUNNING is ready. A FlinkDeployment without spec.job is a session
  # cluster and needs only its JobManager. A FlinkSessionJob has no JobManager of its own.
  - names: [FlinkDeployment, FlinkSessionJob]
    status: required
    rules:
      - when: self.spec.job.state == 'suspended'
        verdict: idle
        reason: its job is suspended
      - when: self.status.reconciliationStatus.state in ['UPGRADING', 'ROLLING_BACK', 'ROLLED_BACK']
        verdict: waiting
        reason: the latest spec is not deployed
      - when: self.status.jobStatus.state == 'FINISHED'
        verdict: ready
        reason: the job has finished
      - when: self.status.jobManagerDeploymentStatus != 'READY'
        verdict: waiting
        reason: the job manager is not ready
      - when: self.status.jobManagerDeploymentStatus == 'READY' && !has(self.spec.job)
        verdict: ready
        reason: the job manager is ready
      - when: self.status.jobStatus.state == 'RUNNING'
        verdict: ready
        reason: the job is running
      - when: has(self.status)
        verdict: waiting
        reason: the job is not running
    examples:
      - verdict: waiting
      - verdict: idle
        spec: {job: {state: suspended}}
        status: {jobManagerDeploymentStatus: MISSING}
      - verdict: waiting
        status: {reconciliationStatus: {state: ROLLED_BACK}, jobStatus: {state: RUNNING}}
      - verdict: ready
        status: {jobManagerDeploymentStatus: MISSING, jobStatus: {state: FINISHED}}
      - verdict: waiting
        status: {jobManagerDeploymentStatus: DEPLOYED_NOT_READY}
      - verdict: ready
        spec: {image: flink}
        status: {jobManagerDeploymentStatus: READY}
      - verdict: ready
        kind: FlinkSessionJob
        spec: {job: {state: running}}
        status: {jobStatus: {state: RUNNING}}
      - verdict: waiting
        spec: {job: {state: running}}
        status: {jobManagerDeploymentStatus: READY, jobStatus: {state: CREATED}}
