docs:
  - https://github.com/open-telemetry/opentelemetry-operator/blob/HEAD/apis/v1beta1/opentelemetrycollector_types.go
  - https://github.com/open-telemetry/opentelemetry-operator/blob/HEAD/internal/status/collector/collector.go
kinds:
  # Pods are counted in a string, "ready/total". A sidecar has no pods of its
  # own, and older operators do not count those of a DaemonSet.
  - names: [OpenTelemetryCollector]
    status: optional
    rules:
      - when: self.spec.mode == 'sidecar'
        verdict: ready
        reason: a sidecar runs in other pods
      - when: self.spec.managementState == 'unmanaged'
        verdict: idle
        reason: it is unmanaged
      - when: self.spec.replicas == 0
        verdict: idle
        reason: it is scaled to zero
      - when: >-
          !(has(self.spec.mode) && self.spec.mode == 'daemonset')
          && !(has(self.status) && has(self.status.scale) && has(self.status.scale.replicas)
          && self.status.scale.replicas > 0)
        verdict: waiting
        reason: it has no pods yet
      - when: >-
          self.status.scale.replicas > 0 && self.status.scale.statusReplicas
          != string(self.status.scale.replicas) + '/' + string(self.status.scale.replicas)
        verdict: waiting
        reason: not all of its pods are ready
    examples:
      - verdict: ready
        spec: {mode: sidecar}
      - verdict: idle
        spec: {managementState: unmanaged}
      - verdict: idle
        spec: {mode: deployment, replicas: 0}
      - verdict: waiting
        spec: {mode: deployment}
      - verdict: waiting
        spec: {mode: deployment}
        status:
          scale: {replicas: 2, statusReplicas: 1/2}
      - verdict: ready
        spec: {mode: deployment}
        status:
          scale: {replicas: 2, statusReplicas: 2/2}
