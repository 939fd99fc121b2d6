# A values file is never a template, so these braces reach Prometheus as they are.
rules:
  - alert: TargetDown
    expr: up == 0
    for: 5m
    annotations:
      summary: "{{ $labels.instance }} of {{ $labels.job }} is down"
