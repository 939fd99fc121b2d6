docs:
  - https://github.com/crossplane/crossplane-runtime/blob/HEAD/apis/common/v1/resource.go
  - https://github.com/crossplane/crossplane-runtime/blob/HEAD/pkg/reconciler/providerconfig/reconciler.go
  - https://github.com/crossplane/crossplane/blob/HEAD/apis/apiextensions/v1/composition_revision_types.go
  - https://github.com/crossplane/crossplane/blob/HEAD/apis/apiextensions/v1/conditions.go
  - https://github.com/crossplane/crossplane/blob/HEAD/apis/ops/v1alpha1/conditions.go
  - https://github.com/crossplane/crossplane/blob/HEAD/apis/secrets/v1alpha1/storeconfig_types.go
subgroups: true
kinds:
  # Configuration. Several of these CRDs have conditions that a healthy object never gets.
  - names:
      - ProviderConfig
      - ClusterProviderConfig
      - StoreConfig
      - Composition
      - CompositionRevision
      - EnvironmentConfig
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {users: 2}
  # Established is for the composite's CRD, Offered for the claim's, which comes separately.
  - names: [CompositeResourceDefinition]
    awaits: [Established]
    rules:
      - when: >-
          has(self.spec.claimNames)
          && !self.status.conditions.exists(c, c.type == 'Offered' && c.status == 'True')
        verdict: waiting
        reason: its claim is not offered yet
    examples:
      - verdict: waiting
      - verdict: waiting
        spec:
          claimNames: {kind: Database}
        status:
          conditions: [{type: Established, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Established, status: 'True'}]
  # Scheduling and Watching are the healthy states, not work in progress.
  - names: [CronOperation, WatchOperation]
    status: required
    rules:
      - when: self.status.conditions.exists(c, c.type in ['Scheduling', 'Watching'] && c.status == 'True')
        verdict: ready
        reason: it is active
      - when: self.status.conditions.exists(c, c.type in ['Scheduling', 'Watching'])
        verdict: waiting
        reason: its schedule or watch is not active
    examples:
      - verdict: ready
        status:
          conditions: [{type: Scheduling, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: Synced, status: 'True'}, {type: Scheduling, status: 'False'}]
  # A managed resource can be Synced before it has a Ready condition. Synced=False
  # is left to the general judge, which reports the provider's message.
  - names: ['*']
    rules:
      - when: >-
          has(self.spec.forProvider)
          && !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c,
          c.type == 'Ready' || (c.type == 'Synced' && c.status == 'False')))
        verdict: waiting
        reason: its external resource is not ready yet
    examples:
      - kind: Bucket
        verdict: waiting
        spec: {forProvider: {}}
      - kind: Bucket
        verdict: waiting
        spec: {forProvider: {}}
        status:
          conditions: [{type: Synced, status: 'True'}]
      - kind: Bucket
        verdict: ready
        spec: {forProvider: {}}
        status:
          conditions: [{type: Synced, status: 'True'}, {type: Ready, status: 'True'}]
