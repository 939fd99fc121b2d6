docs:
  - https://github.com/argoproj/argo-cd/blob/HEAD/pkg/apis/application/v1alpha1/types.go
  - https://github.com/argoproj/argo-cd/blob/HEAD/pkg/apis/application/v1alpha1/applicationset_types.go
  - https://github.com/argoproj/argo-cd/blob/HEAD/docs/user-guide/auto_sync.md
  - https://github.com/argoproj/argo-rollouts/blob/HEAD/docs/features/specification.md
  - https://github.com/argoproj/argo-rollouts/blob/HEAD/utils/rollout/rolloututil.go
  - https://github.com/argoproj/argo-rollouts/blob/HEAD/pkg/apis/rollouts/v1alpha1/analysis_types.go
  - https://github.com/argoproj/argo-rollouts/blob/HEAD/pkg/apis/rollouts/v1alpha1/experiment_types.go
  - https://github.com/argoproj/argo-workflows/blob/HEAD/pkg/apis/workflow/v1alpha1/workflow_phase.go
  - https://github.com/argoproj/argo-workflows/blob/HEAD/pkg/apis/workflow/v1alpha1/cron_workflow_types.go
kinds:
  # Without automated sync nothing is deployed until someone asks for it, so waiting would not end.
  - names: [Application]
    status: optional
    rules:
      - when: self.status.conditions.exists(c, c.type in ['ComparisonError', 'InvalidSpecError'])
        verdict: waiting
        reason: its source cannot be read, or its spec is invalid
      - when: self.status.health.status == 'Healthy'
        verdict: ready
        reason: its resources are healthy
      - when: self.status.health.status == 'Suspended'
        verdict: idle
        reason: it is suspended
      - when: >-
          self.status.health.status != ''
          && !has(self.operation) && !has(self.status.operationState) && !has(self.status.history)
          && (!has(self.spec.syncPolicy) || !has(self.spec.syncPolicy.automated)
          || (has(self.spec.syncPolicy.automated.enabled) && self.spec.syncPolicy.automated.enabled == false))
        verdict: idle
        reason: it is synced by hand and has not been synced
      - when: self.status.health.status != ''
        verdict: waiting
        reason: its resources are not healthy
    examples:
      - verdict: waiting
        status: {health: {status: Healthy}, sync: {status: Unknown}, conditions: [{type: ComparisonError}]}
      - verdict: ready
        spec: {syncPolicy: {automated: {}}}
      - verdict: ready
        status: {health: {status: Healthy}, sync: {status: OutOfSync}}
      - verdict: idle
        status: {health: {status: Suspended}}
      - verdict: idle
        spec: {project: default}
        status: {health: {status: Missing}}
      - verdict: idle
        spec: {syncPolicy: {automated: {enabled: false}}}
        status: {health: {status: Missing}}
      - verdict: waiting
        spec: {syncPolicy: {automated: {}}}
        status: {health: {status: Missing}}
      - verdict: waiting
        spec: {project: default}
        status: {health: {status: Degraded}, history: [{id: 0}]}
  # It has no Ready condition.
  - names: [ApplicationSet]
    status: required
    awaits: [ResourcesUpToDate]
    examples:
      - verdict: waiting
      - verdict: waiting
        status:
          conditions: [{type: ResourcesUpToDate, status: 'False'}]
      - verdict: ready
        status:
          conditions: [{type: ErrorOccurred, status: 'False'}, {type: ResourcesUpToDate, status: 'True'}]
  # Settings, templates and schedules. A CronWorkflow gets conditions only when something is wrong.
  - names: [CronWorkflow, WorkflowTemplate, ClusterWorkflowTemplate, AnalysisTemplate, ClusterAnalysisTemplate, AppProject]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        kind: AppProject
      - verdict: waiting
        status:
          conditions: [{type: SubmissionError, status: 'True'}]
  # It runs once. The phase has the outcome, and the condition Completed is True after a failure too.
  - names: [Workflow]
    status: required
    rules:
      - when: self.status.phase == 'Succeeded'
        verdict: ready
        reason: the workflow succeeded
      - when: self.status.phase in ['Failed', 'Error']
        verdict: failed
        reason: the workflow ended without success
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {phase: Running}
      - verdict: ready
        status: {phase: Succeeded}
      - verdict: failed
        status:
          phase: Failed
          conditions: [{type: Completed, status: 'True'}]
  # Both run once and share their phases. An Experiment with no duration and no analyses has no end.
  - names: [AnalysisRun, Experiment]
    status: required
    rules:
      - when: self.status.phase == 'Successful'
        verdict: ready
        reason: it ended with success
      - when: self.status.phase in ['Failed', 'Error', 'Inconclusive']
        verdict: failed
        reason: it ended without success
      - when: >-
          self.status.phase == 'Running' && has(self.spec.templates)
          && !has(self.spec.duration) && !has(self.spec.analyses)
        verdict: ready
        reason: it runs until it is terminated
      - when: has(self.status.phase)
        verdict: waiting
        reason: it has not ended
    examples:
      - verdict: waiting
      - verdict: ready
        status: {phase: Successful}
      - verdict: failed
        status: {phase: Inconclusive}
      - verdict: ready
        kind: Experiment
        spec: {templates: [{name: baseline}]}
        status: {phase: Running}
      - verdict: waiting
        kind: Experiment
        spec: {duration: 20m, templates: [{name: baseline}]}
        status: {phase: Running}
  # Its observed generations are strings. A pause that ends by itself is part of the rollout, and
  # any other pause lasts until someone promotes it. Controllers before 1.0 write no phase.
  - names: [Rollout]
    status: required
    rules:
      - when: >-
          string(self.status.observedGeneration).matches('^[0-9]+$')
          && int(self.status.observedGeneration) < int(self.metadata.generation)
        verdict: waiting
        reason: the controller has not seen the latest spec
      - when: >-
          int(self.status.workloadObservedGeneration)
          != int(self.metadata.annotations['rollout.argoproj.io/workload-generation'])
        verdict: waiting
        reason: the controller has not seen the latest spec of the referenced workload
      - when: self.status.conditions.exists(c, c.type == 'InvalidSpec')
        verdict: waiting
        reason: the spec is invalid
      - when: self.status.conditions.exists(c, has(c.reason) && c.reason in ['RolloutAborted', 'ProgressDeadlineExceeded'])
        verdict: waiting
        reason: the update was aborted or has passed its deadline
      - when: >-
          self.status.controllerPause == true
          && (!has(self.status.pauseConditions) || size(self.status.pauseConditions) == 0)
        verdict: waiting
        reason: it is resuming from a pause
      - when: >-
          self.status.pauseConditions.all(p, p.reason == 'CanaryPauseStep') && size(self.status.pauseConditions) > 0
          && has(self.spec.strategy.canary.steps[int(self.status.currentStepIndex)].pause.duration)
        verdict: waiting
        reason: it is in a timed pause step
      - when: >-
          self.status.pauseConditions.all(p, p.reason == 'BlueGreenPause') && size(self.status.pauseConditions) > 0
          && (!has(self.spec.strategy.blueGreen.autoPromotionEnabled)
          || self.spec.strategy.blueGreen.autoPromotionEnabled == true)
        verdict: waiting
        reason: it is waiting for its automatic promotion
      - when: size(self.status.pauseConditions) > 0
        verdict: idle
        reason: it is paused until someone promotes it
      - when: self.status.phase == 'Healthy'
        verdict: ready
        reason: it is fully promoted
      - when: self.status.phase in ['Progressing', 'Degraded']
        verdict: waiting
        reason: the update is not complete
    examples:
      - verdict: waiting
      - verdict: waiting
        metadata: {generation: 8}
        status: {observedGeneration: '7', phase: Healthy}
      - verdict: waiting
        metadata: {annotations: {rollout.argoproj.io/workload-generation: '5'}}
        status: {workloadObservedGeneration: '4', phase: Healthy}
      - verdict: waiting
        status:
          conditions: [{type: Available, status: 'True'}, {type: InvalidSpec, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'False', reason: RolloutAborted}]
      - verdict: waiting
        status: {phase: Paused, controllerPause: true}
      - verdict: waiting
        spec: {strategy: {canary: {steps: [{setWeight: 10}, {pause: {duration: 5m}}]}}}
        status: {phase: Paused, currentStepIndex: 1, pauseConditions: [{reason: CanaryPauseStep}]}
      - verdict: waiting
        spec: {strategy: {blueGreen: {autoPromotionSeconds: 90}}}
        status: {phase: Paused, pauseConditions: [{reason: BlueGreenPause}]}
      - verdict: idle
        spec: {strategy: {canary: {steps: [{setWeight: 10}, {pause: {}}]}}}
        status: {phase: Paused, currentStepIndex: 1, pauseConditions: [{reason: CanaryPauseStep}]}
      - verdict: idle
        spec: {strategy: {blueGreen: {autoPromotionEnabled: false}}}
        status: {phase: Paused, pauseConditions: [{reason: BlueGreenPause}]}
      - verdict: ready
        status: {phase: Healthy}
      - verdict: waiting
        status: {phase: Progressing}
