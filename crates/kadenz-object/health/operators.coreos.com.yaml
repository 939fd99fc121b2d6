docs:
  - https://github.com/operator-framework/api/blob/HEAD/pkg/operators/v1alpha1/subscription_types.go
  - https://github.com/operator-framework/api/blob/HEAD/pkg/operators/v1alpha1/clusterserviceversion_types.go
  - https://github.com/operator-framework/api/blob/HEAD/pkg/operators/v1alpha1/catalogsource_types.go
  - https://github.com/operator-framework/api/blob/HEAD/pkg/operators/v1/operatorgroup_types.go
kinds:
  # Once a version is installed, a deleted install plan, an unhealthy catalog or an upgrade that
  # needs approval does not stop the operator. The health of its pods is on the ClusterServiceVersion.
  - names: [Subscription]
    status: required
    rules:
      - when: self.status.conditions.exists(c, c.type == 'ResolutionFailed' && c.status == 'True')
        verdict: waiting
        reason: the package cannot be resolved from the catalogs
      - when: self.status.conditions.exists(c, c.type.endsWith('Failed') && c.status == 'True')
        verdict: waiting
        reason: the installation failed
      - when: self.status.installedCSV != '' && self.status.state == 'AtLatestKnown'
        verdict: ready
        reason: the latest version is installed
      - when: >-
          self.status.installedCSV != '' && self.status.conditions.exists(c,
          c.type == 'InstallPlanPending' && c.status == 'True' && c.reason == 'RequiresApproval')
        verdict: ready
        reason: a version is installed and its upgrade needs approval
      - when: >-
          self.status.conditions.exists(c,
          c.type == 'InstallPlanPending' && c.status == 'True' && c.reason == 'RequiresApproval')
        verdict: waiting
        reason: the install plan needs approval
      - when: has(self.status)
        verdict: waiting
        reason: the latest version is not installed
    examples:
      - verdict: waiting
      - verdict: waiting
        status:
          conditions: [{type: ResolutionFailed, status: 'True'}]
      - verdict: waiting
        status:
          state: AtLatestKnown
          installedCSV: demo.v1
          conditions: [{type: InstallPlanFailed, status: 'True'}]
      - verdict: ready
        status:
          state: AtLatestKnown
          installedCSV: demo.v1
          conditions: [{type: CatalogSourcesUnhealthy, status: 'True'}]
      - verdict: ready
        status:
          state: UpgradePending
          installedCSV: demo.v1
          conditions: [{type: InstallPlanPending, status: 'True', reason: RequiresApproval}]
      - verdict: waiting
        status:
          state: UpgradePending
          conditions: [{type: InstallPlanPending, status: 'True', reason: RequiresApproval}]
      - verdict: waiting
        status: {state: UpgradeAvailable}
  # Its conditions are a history of phases, and the phase InstallReady comes before the installation.
  - names: [ClusterServiceVersion]
    status: required
    rules:
      - when: self.status.phase == 'Succeeded'
        verdict: ready
        reason: the operator is installed
      - when: self.status.phase == 'InstallReady'
        verdict: waiting
        reason: the installation has not started
    examples:
      - verdict: waiting
      - verdict: ready
        status: {phase: Succeeded, conditions: [{phase: Pending}, {phase: Succeeded}]}
      - verdict: waiting
        status: {phase: InstallReady}
  # It reports the state of the gRPC connection to its registry.
  - names: [CatalogSource]
    status: required
    rules:
      - when: self.status.connectionState.lastObservedState == 'READY'
        verdict: ready
        reason: the registry is connected
      - when: has(self.status)
        verdict: waiting
        reason: the registry is not connected
    examples:
      - verdict: waiting
      - verdict: ready
        status: {connectionState: {lastObservedState: READY}}
      - verdict: waiting
        status: {connectionState: {lastObservedState: TRANSIENT_FAILURE}}
  # A healthy one only lists its namespaces.
  - names: [OperatorGroup]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {namespaces: [shop]}
