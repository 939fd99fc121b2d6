docs:
  - https://github.com/kubeflow/spark-operator/blob/HEAD/api/v1beta2/scheduledsparkapplication_types.go
  - https://github.com/kubeflow/spark-operator/blob/HEAD/api/v1beta2/sparkapplication_types.go
kinds:
  # Only the application's state counts: executors fail and are replaced. A
  # streaming application never completes, so RUNNING is ready.
  - names: [SparkApplication]
    rules:
      - when: self.status.applicationState.state in ['RUNNING', 'COMPLETED']
        verdict: ready
        reason: it is running or has completed
      - when: self.status.applicationState.state in ['FAILED', 'SUBMISSION_FAILED']
        verdict: waiting
        reason: its last attempt failed
      - when: 'true'
        verdict: waiting
        reason: it is not running
    examples:
      - verdict: ready
        status:
          applicationState: {state: RUNNING}
          executorState: {exec-1: FAILED, exec-2: RUNNING}
      - verdict: waiting
        status:
          applicationState: {state: SUBMISSION_FAILED}
      - verdict: waiting
        status:
          applicationState: {state: SUBMITTED}
  # Scheduled is the steady state.
  - names: [ScheduledSparkApplication]
    status: required
    rules:
      - when: self.status.scheduleState == 'Scheduled'
        verdict: ready
        reason: it is scheduled
    examples:
      - verdict: ready
        status: {scheduleState: Scheduled}
      - verdict: waiting
        status: {scheduleState: FailedValidation}
