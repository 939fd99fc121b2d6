docs:
  - https://github.com/envoyproxy/gateway/blob/HEAD/api/v1alpha1/backend_types.go
  - https://github.com/envoyproxy/gateway/blob/HEAD/api/v1alpha1/envoypatchpolicy_types.go
  - https://github.com/kubernetes-sigs/gateway-api/blob/HEAD/apis/v1/policy_types.go
kinds:
  # Policies, backends and proxy settings may have no status until a Gateway or a route uses them.
  - names: ['*']
    status: optional
    examples:
      - kind: EnvoyProxy
        verdict: ready
      - kind: SecurityPolicy
        verdict: ready
        status: {ancestors: []}
      - kind: Backend
        verdict: waiting
        status:
          conditions: [{type: Accepted, status: 'False', reason: Invalid}]
