//! What only a real kubelet can show: a Pipe task's files, and pods that fail.

use kadenz_tests::*;

use crate::{busybox, cluster, job_log, show};

const OPERATOR: &str = "
apiVersion: kudo.dev/v1beta1
name: piped
operatorVersion: 1.0.0
kubernetesVersion: 1.27.0
tasks:
  - name: make
    kind: Pipe
    spec:
      pod: make.yaml
      pipe:
        - {file: /out/key, kind: Secret, key: key}
        - {envFile: /out/env, kind: ConfigMap, key: env}
  - {name: use, kind: Apply, spec: {resources: [use.yaml]}}
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps: [{name: make, tasks: [make]}, {name: use, tasks: [use]}]
";

const MAKE: &str = r#"
apiVersion: v1
kind: Pod
spec:
  volumes: [{name: out, emptyDir: {}}]
  initContainers:
    - name: make
      image: busybox:stable
      volumeMounts: [{name: out, mountPath: /out}]
      command:
        - sh
        - -c
        - head -c 200000 /dev/urandom >/out/key; echo "SUM=$(sha256sum </out/key | cut -c-64)" >/out/env
"#;

const USE: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {name: use}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: in, secret: {secretName: "{{ .Pipes.key }}"}}]
      containers:
        - name: use
          image: busybox:stable
          envFrom: [{configMapRef: {name: "{{ .Pipes.env }}"}}]
          volumeMounts: [{name: in, mountPath: /in}]
          command: [sh, -c, 'echo "$SUM  /in/key" | sha256sum -c']
"#;

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn a_pipe_carries_a_binary_file_from_one_pod_to_the_next() {
    let t = cluster();
    t.files("piped/templates", &[("make.yaml", MAKE), ("use.yaml", USE)]);
    t.write("piped/operator.yaml", OPERATOR);
    t.write("piped/params.yaml", "apiVersion: kudo.dev/v1beta1\nparameters: []\n");
    show(t.kadenz("install ./piped --instance a --timeout 5m"));
    assert_eq!(job_log(&t, "use"), "/in/key: OK\n");
    t.wait_gone("pod/a.deploy.main.make.make.pipepod");
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn why_names_an_image_that_cannot_be_pulled() {
    // The node's own loopback, where no registry listens.
    let image = "127.0.0.1:1/absent:1";
    let mut workload = busybox("db", "true");
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    why_says(&workload, &["shop waits for", "pod db-", "cannot pull image", image]);
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn why_names_a_crash_loop() {
    why_says(&busybox("db", "exit 42"), &["shop waits for", "pod db-", "crash loop", "code 42"]);
}

/// Installs a parent whose child is the workload, and asks until the answer has all the phrases.
fn why_says(workload: &Value, phrases: &[&str]) {
    let t = cluster();
    t.package("db", "", &[("db.yaml", &workload.to_string())]);
    t.package("shop", "dependencies: [{name: db, package: ../db}]", &[]);
    t.kadenz("install ./shop --instance shop --no-wait").ok();
    let answer = eventually(|| match t.kadenz("why --instance shop") {
        answer if phrases.iter().all(|phrase| answer.stdout.contains(phrase)) => Ok(answer),
        answer => Err(format!("expected {phrases:?} from\n{answer}")),
    });
    println!("{answer}");
}
