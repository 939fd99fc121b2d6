docs:
  - https://github.com/crossplane-contrib/provider-upjet-aws/blob/HEAD/apis/v1alpha1/types.go
  - https://github.com/crossplane-contrib/provider-upjet-aws/blob/HEAD/package/crds/aws.m.upbound.io_clusterproviderconfigs.yaml
  - https://github.com/crossplane/crossplane-runtime/blob/HEAD/pkg/reconciler/providerconfig/reconciler.go
subgroups: true
kinds:
  # These CRDs have conditions that a healthy object never gets.
  - names: [ProviderConfig, ClusterProviderConfig, StoreConfig]
    status: optional
    examples:
      - verdict: ready
      - verdict: ready
        status: {users: 2}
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
