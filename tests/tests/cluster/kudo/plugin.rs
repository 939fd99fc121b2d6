//! The binary under the name `kubectl-kudo`, and `render`.

use super::*;

#[test]
fn as_kubectl_kudo_it_waits_only_when_asked_or_when_no_controller_would_carry_on() {
    let t = Test::new();
    let web = deployment("{{ .Name }}", "{{ .Params.HOW }}");
    Package::new("app").parameter("HOW", "default: ''").apply("web", &web).deploy("web").write(&t);
    t.kubectl("kudo install ./app --validate-install=false").ok();
    assert!(t.get("instance/app-instance").is_ready());

    let _controller = t.controller();
    t.kubectl("kudo install ./app --instance b -p HOW=never-ready").ok();
    t.kubectl("kudo update --instance b -p HOW=never-ready --wait --wait-time 5").exits(3);
    t.release_pods("app=b");
    t.kubectl("kudo plan status --instance b --wait").ok().out("COMPLETE");
    let status = t.kubectl("kudo plan status --instance b -o json").ok().json();
    assert_eq!(status.at("/planStatus/deploy/status"), "COMPLETE");
    t.kubectl("kudo get instances").ok().out("app-instance");
    t.kubectl("kudo get all").ok().out("app-1.0.0");
    t.kubectl("kudo upgrade ./app --instance b").exits(2).err("higher");
    t.kubectl("kudo uninstall --instance b --wait").ok();
    assert!(!t.exists("instance/b"));
}

#[test]
fn as_kubectl_kudo_it_reads_the_repositories_of_kudos_home() {
    let t = Test::new();
    Package::new("app").apply("note", &config_map("note", "")).deploy("note").write(&t);
    t.sh("mkdir repo; kubectl-kudo package create ./app -d repo").ok();
    t.sh("kubectl-kudo repo index repo --url \"file://$PWD/repo\"").ok();
    let url = format!("file://{}/repo", t.dir.display());
    let list =
        format!("repoVersion: v1\ncontext: ours\nrepositories: [{{name: ours, url: '{url}'}}]\n");
    t.write("../home/.kudo/repository/repositories.yaml", list);
    t.sh("unset KUDO_HOME; kubectl kudo install app").ok();
    assert!(t.exists("cm/note"));
    t.sh("unset KUDO_HOME; kadenz install app").exits(2);
}

#[test]
fn render_prints_what_a_plan_would_apply_without_a_cluster() {
    let t = Test::offline();
    let db = Package::new("db").parameter("SIZE", "required: true");
    db.apply("note", &echo("{{ .Name }}", &["SIZE"])).deploy("note").write(&t);
    let app =
        Package::new("app").parameter("SIZE", "default: 1").child("db", "SIZE: {{ .Params.SIZE }}");
    let app = app.apply("web", &deployment("web", "")).apply("backup", &job("backup", ""));
    app.deploy("db web").plan("backup", "backup").plan("cleanup", "backup").write(&t);

    let objects = yaml(&t.kadenz("render ./app --instance a -n shop -p SIZE=1.10").ok().stdout);
    assert_eq!(Vec::from_iter(objects.iter().map(Value::name)), ["a-db", "web"]);
    assert_eq!(objects[0].data("SIZE"), "1.10");
    assert_eq!(
        [objects[1].text("/metadata/namespace"), objects[1].label("heritage")],
        ["shop", "kudo"]
    );
    for plan in ["backup", "cleanup"] {
        let list = t.kadenz(format!("render ./app --plan {plan} -o json")).ok().json();
        assert_eq!(Vec::from_iter(list.items("/items").iter().map(Value::name)), ["backup"]);
    }
    t.kadenz("render ./app --plan nope").exits(2).err("backup");
    t.kadenz("render ./db").exits(2).err("SIZE");
}
