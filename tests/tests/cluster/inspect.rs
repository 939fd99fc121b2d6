//! The verbs that look at a package or a cluster.

use kadenz_tests::*;

use crate::tenants::granted_account;

/// A bundle `shop` whose `web` needs `db`, which has these templates.
fn shop(t: &Test, db: &[(&str, &str)]) {
    t.package("db", "", db);
    t.package("web", "", &[("web.yaml", &config_map("web", ""))]);
    t.package(
        "shop",
        "dependencies: [{name: db, package: ../db}, {name: web, package: ../web, needs: [db]}]",
        &[],
    );
}

#[test]
fn a_package_is_drawn_without_a_cluster() {
    let t = Test::offline();
    shop(&t, &[("db.yaml", &config_map("db", ""))]);
    t.kadenz("graph ./shop").ok().out("└─ web");
    assert_eq!(t.kadenz("graph ./shop -o json").ok().json().at("/nodes/2/needs"), &json!([1]));
    t.kadenz("graph ./shop -o dot").ok().out("n1 -> n2;").out("n2 -> n0;");
    t.kadenz("graph ./shop -o svg").ok().out(">web 1.0.0</text>");
    t.kadenz("graph").exits(2);
}

#[test]
fn test_hands_its_arguments_to_kuttl() {
    let t = Test::offline();
    t.write("bin/kubectl-kuttl", "#!/bin/sh\necho \"$KUBECONFIG: $*\"\nexit 7\n");
    t.sh("chmod +x bin/kubectl-kuttl").ok();
    let kadenz = kadenz_binary().display().to_string();
    t.env("PATH", t.dir.join("bin"));
    t.run(&kadenz, "test --kubeconfig k -n shop --start-kind=false ./suite")
        .exits(1)
        .out("k: test --namespace=shop --start-kind=false ./suite");
    t.env("PATH", &t.dir);
    t.run(&kadenz, "test").exits(1).err("install kuttl");
}

#[test]
fn a_ready_tree_is_shown_by_every_verb() {
    let t = Test::new();
    shop(&t, &[("db.yaml", &deployment("db", ""))]);
    t.kadenz("install ./shop --instance shop").ok();
    let mark = t.mark();
    t.kadenz("get instances").ok().out("├─ shop-db").out("COMPLETE");
    assert_eq!(t.kadenz("get all -o json").ok().json().items("/items").len(), 9);
    t.kadenz("status shop").ok().out("✔ shop-web").err("No controller serves this tree");
    let status = t.kadenz("status shop -o json").ok().json();
    assert_eq!((status.at("/ready"), status.items("/instances").len()), (&json!(true), 3));
    t.kadenz("plan status --instance shop-db --wait").ok().out("Step db [COMPLETE]");
    t.kadenz("plan history --instance shop-db").ok().out("COMPLETE");
    t.kadenz("history shop").ok().out("shop-1.0.0");
    t.kadenz("history shop-db").exits(2).err("--instance shop ");
    t.kadenz("why shop").ok().out("shop is ready");
    t.kadenz("graph --instance shop").ok().out("shop-db → shop-web → shop");
    t.kadenz("status shpo").exits(1).err("did you mean shop?");
    t.audit().since(mark).no_writes();
}

#[test]
fn why_follows_the_wait_down_to_a_pod() {
    for (outcome, cause) in
        [("image-pull-error", "cannot pull image app:1"), ("crash-loop", "is in a crash loop")]
    {
        let t = Test::new();
        shop(&t, &[("db.yaml", &deployment("db", outcome))]);
        let _install = t.spawn("install ./shop --instance shop");
        let phrases = ["shop waits for shop-web, which waits for shop-db: pod db-", cause, "hint:"];
        eventually(|| match t.kadenz("why shop") {
            answer if phrases.iter().all(|phrase| answer.stdout.contains(phrase)) => Ok(()),
            answer => Err(answer.to_string()),
        });
        t.kadenz("plan status shop --wait --timeout 1").exits(3);
    }
}

#[test]
fn a_failed_job_is_named_and_ends_a_wait_at_once() {
    let t = Test::new();
    shop(&t, &[("seed.yaml", &job("seed", "fail"))]);
    t.kadenz("install ./shop --instance shop").exits(1);
    t.kadenz("why shop").ok().out("shop-db, which failed: pod seed-").out("kubectl logs");
    t.kadenz("plan status shop --wait").exits(1).out("FATAL_ERROR");
}

#[test]
fn diagnostics_hold_the_tree_and_no_secret() {
    let t = Test::new();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: hunter22}}";
    let copy = config_map("copy", "url: 'db://app:hunter22@db'");
    shop(&t, &[("secret.yaml", secret), ("copy.yaml", &copy), ("db.yaml", &deployment("db", ""))]);
    t.kadenz("install ./shop --instance shop").ok();
    t.kadenz("diagnostics collect --instance shop -O 'out/a b' --log-since 1h").ok();
    let logs = t.audit().filter(|request| request.uri.contains("sinceSeconds=3600"));
    assert!(!logs.requests.is_empty(), "no log was asked for with --log-since");
    assert!(
        t.read(&format!("out/a b/{}/configmap/copy.yaml", t.ns)).contains("db://app:[redacted]@db")
    );
    t.sh("ls out/*/$NS/pod/db-*.yaml out/*/$NS/instance.kudo.dev/shop-web.yaml out/*/$NS/secret/db.yaml").ok();
    t.sh("grep -r -e hunter22 -e aHVudGVyMjI out").exits(1);
    t.kadenz("diagnostics collect --instance shop -O 'out/a b'").exits(2).err("already exists");

    let rules = "[{apiGroups: [kudo.dev, apps], resources: ['*'], verbs: [get, list]}, \
                 {apiGroups: [''], resources: [configmaps, pods, events], verbs: [get, list]}]";
    let viewer = granted_account(&t, "viewer", rules);
    t.kadenz(format!("diagnostics collect shop --kubeconfig {viewer}"))
        .ok()
        .err("could not be read");
    t.sh("grep -r hunter22 diag").exits(1);
}
