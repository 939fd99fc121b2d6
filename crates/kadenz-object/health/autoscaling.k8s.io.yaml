docs:
  - https://github.com/kubernetes/autoscaler/blob/HEAD/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1/types.go
kinds:
  # A recommendation needs running pods and their metrics, and the pods run without one.
  - names: [VerticalPodAutoscaler]
    ignores: [observedGeneration]
    rules:
      - when: 'true'
        verdict: ready
        reason: nothing waits for a recommendation
    examples:
      - verdict: ready
      - verdict: ready
        status:
          conditions:
            - {type: RecommendationProvided, status: 'False'}
            - {type: NoPodsMatched, status: 'True'}
