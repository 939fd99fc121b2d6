docs:
  - https://github.com/kubernetes-sigs/karpenter/blob/HEAD/pkg/apis/v1/nodeclaim_status.go
  - https://github.com/kubernetes-sigs/karpenter/blob/HEAD/pkg/apis/v1/nodepool_status.go
kinds:
  # Ready sums up the other conditions, and the first of those is True long before the last.
  - names: [NodeClaim, NodePool]
    status: required
    awaits: [Ready]
    examples:
      - verdict: waiting
      - verdict: waiting
        kind: NodePool
        status:
          conditions: [{type: ValidationSucceeded, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Drifted, status: 'True'}, {type: Ready, status: 'True'}]
