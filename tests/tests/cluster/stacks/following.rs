//! A Stack follows its branch, tag, range or commit, and is quiet in between.

use super::*;

#[test]
fn a_stack_follows_commits_and_a_force_push() {
    let site = Site::new();
    let t = &site.t;
    let first = t.git("repo", "rev-parse HEAD");
    site.create("--interval 1s").ok().out(&format!("shop is ready at main@sha1:{first:.12}"));
    t.kubectl("wait stack/shop --for condition=Ready --timeout 5s").ok();

    t.write("repo/shop/extra.yaml", config_map("extra", ""));
    let second = release(t, "2");
    wait_applied(t, &on_main(&second));
    assert!(running(t) == "2" && t.exists("cm/extra"));
    let table = t.kubectl("get stacks").ok().out("FETCHED").out("APPLIED").stdout;
    assert_eq!(table.matches(&on_main(&second)).count(), 2, "{table}");

    t.git("repo", "reset --hard HEAD~");
    let third = release(t, "3");
    wait_applied(t, &on_main(&third));
    assert!(running(t) == "3" && !t.exists("cm/extra"));

    let history = t.kadenz("history --instance shop").ok().out(&format!("{second:.12}"));
    assert!(history.stdout.contains("SOURCE"));
    let history = t.kadenz("history --instance shop -o json").ok().json();
    let sources: Vec<_> = history.items("").iter().map(|it| it.text("/source/revision")).collect();
    assert_eq!(sources, [&first, &second, &third].map(|commit| on_main(commit)));
    t.kadenz("stack list").ok().out("Synced").out("/repo//shop");
    wait_until("an event tells of it", || {
        let is_it =
            |it: &Value| it["reason"] == "Synced" && it.text("/message").contains(&third[..12]);
        t.list("events").iter().any(|it| it.text("/involvedObject/kind") == "Stack" && is_it(it))
    });
}

#[test]
fn at_rest_a_poll_is_one_small_request_and_a_commit_elsewhere_makes_no_revision() {
    let site = Site::new();
    let t = &site.t;
    for branch in 0..30 {
        t.git("served/repo.git", &format!("branch other-{branch} main"));
    }
    site.create("--interval 1s --branch main").ok();
    site.wait_polls(2);

    let (mark, before) = (t.mark(), site.server.log().len());
    site.wait_polls(3);
    for request in &site.server.log()[before..] {
        assert!(request.body.contains("ls-refs") && request.bytes < 100, "{request:?}");
    }
    let asked = t
        .audit()
        .since(mark)
        .by_kadenz()
        .filter(|it| it.resource != "leases" && it.verb != "watch");
    assert!(asked.requests.is_empty(), "{:?}", asked.requests);

    t.write("repo/README.md", "news");
    t.write("repo/shop/app.yaml", format!("# A comment.\n{}", t.read("repo/shop/app.yaml")));
    wait_applied(t, &on_main(&t.push("repo")));
    tree_writes(&t.audit().since(mark)).no_writes();
    assert_eq!(revisions(t), 1);
}

#[test]
fn a_tag_a_range_and_a_commit_choose_the_revision_in_either_protocol() {
    for is_old in [false, true] {
        let site = Site::new();
        let t = &site.t;
        site.server.set(|rules| rules.is_old = is_old);
        let untagged = release(t, "untagged");
        let tagged = ["v1.2.0", "v1.10.0", "v1.11.0-rc.1", "v2.0.0"].map(|tag| {
            let commit = release(t, tag);
            t.git("repo", &format!("tag --annotate --message release {tag}"));
            commit
        });
        release(t, "newest");
        site.create("--tag v1.2.0").ok();
        assert_eq!(running(t), "v1.2.0");
        assert!(site.server.log().iter().any(|it| it.body.contains("deepen 1")));

        for (reference, revision, version) in [
            (
                json!({"tag": null, "semver": "^1"}),
                format!("v1.10.0@sha1:{}", tagged[1]),
                "v1.10.0",
            ),
            (json!({"semver": null, "commit": untagged}), format!("sha1:{untagged}"), "untagged"),
        ] {
            t.patch(STACK, json!({"spec": {"source": {"git": {"ref": reference}}}}));
            wait_applied(t, &revision);
            assert_eq!(running(t), version);
        }
    }
}

#[test]
fn a_bundle_with_an_environment_a_kustomization_and_an_umbrella_chart_comes_up_in_order() {
    let site = Site::new();
    let t = &site.t;
    publish_chart(t);
    t.git("repo", "rm -r --quiet shop");
    t.files(
        "repo/base",
        &[("kustomization.yaml", "resources: [db.yaml]"), ("db.yaml", &deployment("db", ""))],
    );
    t.write("repo/shop/db/kustomization.yaml", "resources: [../../base]");
    chart(
        t,
        "repo/charts/app",
        "1.0.0",
        &config_map("app", "version: {{ .Values.version | quote }}"),
    );
    let needs = format!(
        "dependencies: [{{name: web, version: 1.0.0, repository: '{}/www'}}]",
        site.server.url
    );
    t.write("repo/charts/app/Chart.yaml", t.read("repo/charts/app/Chart.yaml") + &needs);
    bundle(
        t,
        "repo/shop",
        "- {name: db, kustomize: ./db}\n- {name: app, helm: {chart: ../charts/app}, needs: [db]}",
    );
    t.write(
        "repo/shop/environments/prod.yaml",
        "apiVersion: kadenz.dev/v1\ncontext: elsewhere\nnamespace: other\ninstance: other\ndependencies: {app: {values: {version: prod}}}",
    );
    t.push("repo");

    site.create("--env prod").ok();
    assert!(running(t) == "prod" && t.exists("cm/shop-app"));
    t.audit().order(&["ready instance/shop-db", "create instance/shop-app"]);

    // The Stack has done just what `apply` would.
    t.write(
        "repo/shop/environments/prod.yaml",
        "apiVersion: kadenz.dev/v1\ndependencies: {app: {values: {version: prod}}}",
    );
    t.push("repo");
    site.sync().ok();
    t.kadenz("diff ./repo/shop --env prod --instance shop").ok();
    assert_eq!(revisions(t), 1);

    t.patch(STACK, "{spec: {environment: null}}");
    site.sync().ok();
    assert_eq!(running(t), "");
}

#[test]
fn a_sync_puts_drift_right_and_a_deleted_root_comes_back() {
    let site = Site::new();
    let t = &site.t;
    site.create("").ok();
    t.patch("cm/app", "{data: {version: edited}}");
    site.sync().ok();
    assert_eq!(running(t), "1");
    t.delete("cm/app");
    wait_reason(t, "Progressing");
    site.sync().ok();
    assert_eq!(running(t), "1");

    let before = t.get("instance/shop");
    t.delete("instance/shop");
    wait_until("the root is back", || {
        t.try_get("instance/shop").is_some_and(|it| it.uid() != before.uid() && it.is_ready())
    });
    assert_eq!(running(t), "1");
}

#[test]
fn a_stack_of_stacks_is_ready_once_they_are() {
    let site = Site::new();
    let (t, url) = (&site.t, &site.server.url);
    t.write("repo/shop/db.yaml", deployment("db", "300ms"));
    let inner = t.kadenz(format!("stack create shop {url}/repo//shop --dry-run")).ok().stdout;
    t.write("repo/stacks/shop.yaml", inner);
    t.push("repo");

    t.kadenz(format!("stack create all {url}/repo//stacks")).ok();
    t.audit().order(&["ready instance/shop", "ready instance/all"]);
}

#[test]
fn a_slow_source_holds_up_no_other() {
    let site = Site::new();
    let t = &site.t;
    // Some hang as they poll, and more than are loaded at once hang as they download.
    let (silent, slow) = (GitServer::start(t), GitServer::start(t));
    silent.set(|rules| rules.holds = Some("/".into()));
    slow.set(|rules| rules.holds = Some("want".into()));
    for index in 0..6 {
        for (name, server) in [("silent", &silent), ("slow", &slow)] {
            t.kadenz(format!("stack create {name}-{index} {}/repo --no-wait", server.url)).ok();
        }
    }
    wait_until("they hang", || {
        slow.log().iter().filter(|it| it.body.contains("want")).count() >= 4
    });

    site.create("").ok();
    let has_failed = |it: &Value| it.condition("Ready")["reason"] == "FetchFailed";
    assert!(!t.list("stacks").iter().any(has_failed), "it has waited until they ran out of time");
    t.wait_for("stack/slow-0", |it| it.is("Reconciling"));
    t.kadenz("why --instance slow-0").ok().out("fetching its source");
}

#[test]
fn a_killed_leader_is_followed_in_mid_fetch_and_in_mid_rollout() {
    let Site { mut controller, server, t } = Site::new();
    t.kadenz(format!("stack create shop {}/repo//shop", server.url)).ok();

    t.write("repo/shop/1-db.yaml", deployment("db", "never-ready"));
    let commit = release(&t, "2");
    server.set(|rules| rules.holds = Some(format!("want {commit}")));
    let mut sync = t.spawn("stack sync shop");
    wait_until("it fetches", || server.log().iter().any(|it| it.body.contains(&commit)));
    let mut second = t.spawn("controller --watch-namespace $NS");
    second.wait_says("standing by");
    controller.kill();
    server.set(|rules| rules.holds = None);

    t.wait_exists("deploy/db");
    second.kill();
    let _third = t.controller();
    assert_eq!(running(&t), "1");
    t.release_pods("app=db");

    sync.wait().ok().out(&format!("{commit:.12}"));
    assert_eq!((running(&t).as_str(), revisions(&t)), ("2", 2));
}

#[test]
fn the_controller_installs_the_crd_and_counts_its_stacks() {
    let t = Test::private();
    t.write("a.yaml", config_map("a", ""));
    t.kadenz("apply a.yaml --instance a").ok();
    t.kadenz("stack list").ok().says("no Stacks");
    let server = GitServer::start(&t);
    let create = format!("stack create shop {}/repo//shop", server.url);
    t.kadenz(&*create).exits(1).err("does not serve Stacks");

    let mut controller = t.controller_with("--listen 127.0.0.1:0");
    release(&t, "1");
    t.kadenz(&*create).ok();
    t.kadenz(&*create).ok();
    t.kadenz(format!("{create} --interval 5m")).exits(1).err("another spec");

    let log = controller.wait_says("address=").all();
    let address = log.split_once("address=").unwrap().1.split_whitespace().next().unwrap();
    let metrics = || {
        ureq::get(format!("http://{address}/metrics"))
            .config()
            .proxy(None)
            .build()
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap()
    };
    for line in [
        "kadenz_stacks{reason=\"Synced\"} 1",
        "kadenz_stack_syncs_total{result=\"applied\"} 1",
        "kadenz_source_poll_duration_seconds_count{result=\"success\"} 1",
    ] {
        assert!(metrics().contains(line), "{line} in {}", metrics());
    }
    t.kadenz("stack delete shop").ok();
    wait_until("it is no longer counted", || {
        metrics().contains("kadenz_stacks{reason=\"Synced\"} 0")
    });

    drop(controller);
    t.kadenz(&*create).exits(1).err("no controller is live");
}
