docs:
  - https://github.com/Kong/kubernetes-configuration/blob/HEAD/api/configuration/v1/kongplugin_types.go
  - https://github.com/Kong/kubernetes-configuration/blob/HEAD/api/configuration/v1beta1/kongupstreampolicy_types.go
kinds:
  # The CRDs show Programmed, but the ingress controller does not keep it for
  # plugins: it stays absent, or at the schema's default of Unknown.
  - names: [KongPlugin, KongClusterPlugin]
    status: optional
    ignores: [Programmed]
    examples:
      - verdict: ready
      - verdict: ready
        status:
          conditions: [{type: Programmed, status: Unknown, reason: Pending}]
  # It has no ancestor until a Service names it in an annotation.
  - names: [KongUpstreamPolicy]
    status: optional
    examples:
      - verdict: ready
      - verdict: waiting
        status:
          ancestors:
            - conditions: [{type: Accepted, status: 'False', reason: Invalid}]
