docs:
  - https://github.com/kubernetes-sigs/gateway-api/blob/HEAD/apis/v1/policy_types.go
  - https://github.com/kubernetes-sigs/gateway-api/blob/HEAD/apisx/v1alpha1/xbackendtrafficpolicy_types.go
kinds:
  # A policy on a Service has no ancestor until a route leads a Gateway to that Service.
  - names: [XBackendTrafficPolicy]
    status: optional
    examples:
      - verdict: ready
      - verdict: waiting
        status:
          ancestors:
            - conditions: [{type: Accepted, status: 'False', reason: Invalid}]
