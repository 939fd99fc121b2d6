docs:
  - https://github.com/tektoncd/triggers/blob/HEAD/config/300-clusterinterceptor.yaml
  - https://github.com/tektoncd/triggers/blob/HEAD/pkg/reconciler/clusterinterceptor/clusterinterceptor.go
kinds:
  # The CRD has conditions, but the controller writes only the address.
  - names: [ClusterInterceptor, Interceptor]
    status: required
    rules:
      - when: self.status.address.url != ''
        verdict: ready
        reason: it has an address
    examples:
      - verdict: waiting
      - verdict: ready
        status:
          address: {url: 'https://filter.ci.svc:8443'}
