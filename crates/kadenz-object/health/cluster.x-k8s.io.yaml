docs:
  - https://github.com/kubernetes-sigs/cluster-api/blob/HEAD/api/core/v1beta2/clusterclass_types.go
kinds:
  # A class whose templates use an older API version still works.
  - names: [ClusterClass]
    ignores: [RefVersionsUpToDate]
    examples:
      - verdict: ready
        status:
          conditions:
            - {type: VariablesReady, status: 'True'}
            - {type: RefVersionsUpToDate, status: 'False'}
