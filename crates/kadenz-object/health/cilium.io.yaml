docs:
  - https://github.com/cilium/cilium/blob/HEAD/Documentation/network/l2-announcements.rst
  - https://github.com/cilium/cilium/blob/HEAD/pkg/k8s/apis/cilium.io/v2/bgp_cluster_types.go
  - https://github.com/cilium/cilium/blob/HEAD/pkg/k8s/apis/cilium.io/v2/cnp_types.go
  - https://github.com/cilium/cilium/blob/HEAD/pkg/k8s/apis/cilium.io/v2/lbipam_types.go
  - https://github.com/cilium/cilium/blob/HEAD/pkg/k8s/apis/cilium.io/v2alpha1/l2announcement_types.go
kinds:
  # Enforcement is not reported, and does not depend on the Valid condition being written.
  - names: [CiliumNetworkPolicy, CiliumClusterwideNetworkPolicy]
    status: optional
    examples:
      - verdict: ready
      - verdict: waiting
        status:
          conditions: [{type: Valid, status: 'False'}]
  # IPsAvailable and its like are counters, with the number in the message.
  - names: [CiliumLoadBalancerIPPool]
    rules:
      - when: self.status.conditions.exists(c, c.type.endsWith('onflict') && c.status == 'True')
        verdict: waiting
        reason: it overlaps another pool
      - when: size(self.status.conditions) > 0
        verdict: ready
        reason: it overlaps no other pool
    examples:
      - verdict: waiting
        status:
          conditions: [{type: cilium.io/PoolConflict, status: 'True'}]
      - verdict: ready
        status:
          conditions:
            - {type: cilium.io/PoolConflict, status: 'False'}
            - {type: cilium.io/IPsAvailable, status: Unknown, message: '254'}
  # Conditions report only mistakes.
  - names: [CiliumL2AnnouncementPolicy]
    status: optional
    rules:
      - when: self.status.conditions.exists(c, c.type.startsWith('io.cilium/bad-') && c.status == 'True')
        verdict: waiting
        reason: a selector or an interface pattern is invalid
    examples:
      - verdict: ready
      - verdict: waiting
        status:
          conditions: [{type: io.cilium/bad-service-selector, status: 'True'}]
  # Conditions report only problems. Nodes that match the selector may join later.
  - names: [CiliumBGPClusterConfig, CiliumBGPPeerConfig]
    status: optional
    ignores: [cilium.io/NoMatchingNode]
    rules:
      - when: self.status.conditions.exists(c, c.type.startsWith('cilium.io/Missing') && c.status == 'True')
        verdict: waiting
        reason: a peer configuration or a secret that it names is missing
      - when: self.status.conditions.exists(c, c.type == 'cilium.io/ConflictingClusterConfig' && c.status == 'True')
        verdict: waiting
        reason: another configuration selects the same node
    examples:
      - verdict: ready
      - verdict: ready
        status:
          conditions: [{type: cilium.io/MissingPeerConfigs, status: 'False'}]
      - verdict: waiting
        status:
          conditions: [{type: cilium.io/MissingPeerConfigs, status: 'True'}]
      - verdict: waiting
        status:
          conditions: [{type: cilium.io/ConflictingClusterConfig, status: 'True'}]
