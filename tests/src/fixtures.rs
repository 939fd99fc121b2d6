//! Small manifests. Each starts with `---`, so that they can be joined, and its name may be a template.

/// `data` is the inside of a YAML flow map, such as `size: "3"`.
pub fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {{ {data} }}\n")
}

/// One replica of the image `app:1`. `outcome` steers the simulated pod: empty, a delay such as `2s`,
/// `never-ready`, `fail`, `crash-loop` or `image-pull-error`.
pub fn deployment(name: &str, outcome: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 1
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
      annotations: {}
    spec:
      containers:
        - name: app
          image: app:1
",
        outcome_annotation(outcome)
    )
}

/// A Job that is not retried. `outcome` is as for [`deployment`].
pub fn job(name: &str, outcome: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {}
    spec:
      restartPolicy: Never
      containers:
        - name: job
          image: job:1
",
        outcome_annotation(outcome)
    )
}

fn outcome_annotation(outcome: &str) -> String {
    let is_delay = outcome.starts_with(|first: char| first.is_ascii_digit());
    let key = if is_delay { "ready-after" } else { "outcome" };
    format!("{{ sandbox.kadenz.dev/{key}: \"{outcome}\" }}")
}
