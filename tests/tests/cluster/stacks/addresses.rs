//! Git addresses as a package argument and as a dependency, with no controller.

use super::*;

#[test]
fn apply_takes_a_git_address_and_keeps_the_commit_in_its_cache() {
    let t = Test::new();
    let server = GitServer::start(&t);
    let first = release(&t, "1");
    t.git("repo", "tag v1.0.0");
    release(&t, "2");

    let url = &server.url;
    t.kadenz(format!("install git+{url}/repo//shop --dry-run")).ok().says("shop-instance");
    for (address, version) in [
        (format!("git+{url}/repo//shop?ref=v1.0.0"), "1"),
        (format!("{url}/repo.git//shop"), "2"),
        (format!("git+{url}/repo//shop --version ^1"), "1"),
        (format!("git::{url}/repo?ref=main"), "2"),
    ] {
        t.kadenz(format!("apply {address} --instance shop")).ok();
        assert_eq!(running(&t), version, "{address}");
    }
    t.kadenz(format!("render git+{url}/repo//shpo")).exits(2).err("did you mean `shop`");
    t.kadenz(format!("render git+{url}/repo?ref=next")).exits(2).err("no branch or tag next");
    t.kadenz(format!("render git+{url}/nothing")).exits(1).err("no git repository");
    t.kadenz(format!("render git+{url}/repo?commit={}", "1".repeat(40)))
        .exits(2)
        .err("has no commit");
    t.kadenz(format!("render {url}/repo//shop?ref=main")).exits(1).err("write git+ in front");

    let asked = server.log().len();
    t.kadenz(format!("apply git+{url}/repo//shop?commit={first} --instance shop")).ok();
    assert_eq!((running(&t).as_str(), server.log().len()), ("1", asked));
}

#[test]
fn the_lock_file_pins_a_branch_and_a_range_to_their_commits() {
    let t = Test::new();
    let server = GitServer::start(&t);
    let publish = |version: &str| {
        chart(&t, "repo/web", "0.1.0", &config_map("web", &format!("version: '{version}'")));
        let commit = release(&t, version);
        t.git("repo", &format!("tag v{version}"));
        t.push_as_it_is("repo");
        commit
    };
    let first = publish("1.0.0");
    let url = format!("git+{}/repo", server.url);
    bundle(
        &t,
        "top",
        &format!(
            "- {{name: app, manifests: '{url}//shop?branch=main'}}\n- {{name: web, helm: {{chart: '{url}//web'}}, version: ^1}}"
        ),
    );
    t.kadenz("lock top").ok();
    assert_eq!(t.read("top/kadenz.lock").matches(&format!("sha1:{first}")).count(), 2);

    publish("1.1.0");
    publish("2.0.0");
    let applied = || {
        t.kadenz("apply ./top --instance top --locked").ok();
        [running(&t), t.get("cm/web").data("version")]
    };
    // As on a colleague's machine.
    std::fs::remove_dir_all(t.dir.join("../home/.kudo/cache")).unwrap();
    assert_eq!(applied(), ["1.0.0", "1.0.0"]);
    t.edit("top/operator.yaml", "name: web", "name: site");
    t.edit("top/operator.yaml", "name: app", "name: application");
    t.kadenz("lock top").ok();
    assert_eq!(applied(), ["1.0.0", "1.0.0"]);
    t.kadenz("lock top --update site").ok();
    assert_eq!(applied(), ["1.0.0", "1.1.0"]);
    t.kadenz("lock top --update").ok();
    server.set(|rules| rules.is_down = true);
    assert_eq!(applied(), ["2.0.0", "1.1.0"]);
}

#[test]
fn each_user_of_one_folder_keeps_a_commit_of_its_own() {
    let t = Test::offline();
    let server = GitServer::start(&t);
    let publish = |text: &str| {
        chart(
            &t,
            "repo/web",
            "0.1.0",
            &config_map("{{ .Release.Name }}", &format!("text: {text}")),
        );
        t.push("repo");
    };
    publish("tagged");
    t.git("repo", "tag v1.0.0");
    publish("first");
    let web = format!("helm: {{chart: 'git+{}/repo//web'}}", server.url);
    bundle(&t, "inner", &format!("- {{name: web, {web}}}"));
    bundle(
        &t,
        "top",
        &format!(
            "- {{name: a, package: ../inner}}\n- {{name: b, {web}}}\n- {{name: c, {web}, version: ^1}}\n- {{name: web, {web}}}"
        ),
    );
    t.kadenz("lock top").ok();

    publish("second");
    t.kadenz("lock top --update web").ok();
    t.kadenz("lock top --check").ok();
    let rendered = t.kadenz("render ./top --instance s --locked").ok().yaml();
    let text_of = |name: &str| {
        rendered
            .iter()
            .find(|it| it.name() == name && it["kind"] == "ConfigMap")
            .unwrap()
            .data("text")
    };
    assert_eq!(
        ["s-a-web", "s-b", "s-c", "s-web"].map(text_of),
        ["first", "first", "tagged", "second"]
    );
}

#[test]
fn a_tag_is_the_version_for_an_archive_and_for_a_second_user() {
    let t = Test::new();
    let server = GitServer::start(&t);
    chart(&t, "repo/web", "0.1.0", &config_map("web", ""));
    release(&t, "1");
    t.git("repo", "tag v1.1.0");
    t.push_as_it_is("repo");
    let url = format!("git+{}/repo", server.url);
    let shared =
        format!("- {{name: web, helm: {{chart: '{url}//web'}}, version: ^1, shared: true}}");
    bundle(&t, "one", &shared);
    bundle(
        &t,
        "two",
        &format!("{shared}\n- {{name: app, manifests: '{url}//shop', version: ~1.1}}"),
    );

    t.kadenz("apply ./one --instance one").ok();
    t.kadenz("package create two --with-dependencies").ok();
    server.set(|rules| rules.is_down = true);
    t.kadenz("apply ./two-1.0.0.tgz --instance two").ok();
    assert_eq!(t.get("instance/web").at("/status/accepted/version"), "1.1.0");
}

#[test]
fn manifests_with_the_names_of_a_packages_files_are_manifests() {
    let t = Test::offline();
    let server = GitServer::start(&t);
    t.files(
        "repo/shop",
        &[
            ("operator.yaml", &deployment("operator", "")),
            ("params.yaml", &config_map("params", "")),
        ],
    );
    t.push("repo");
    let [local, pulled] = ["./repo/shop".into(), format!("git+{}/repo//shop", server.url)]
        .map(|source| t.kadenz(format!("render {source} --instance shop")).ok().stdout);
    assert_eq!(local, pulled);
}

#[test]
fn a_command_logs_in_as_git_would() {
    let t = Test::offline();
    let (https, ssh) = (GitServer::start_tls(&t), SshServer::start(&t, true));
    https.set(|rules| rules.demand_login("me:hunter2"));
    release(&t, "1");

    let render = |url: &str| t.kadenz(format!("render git+{url}/repo.git//shop --ca-file ca.crt"));
    let with_login = https.url.replace("://", "://me:hunter2@");
    render(&https.url).exits(1).err("HTTP 401");
    render(&with_login).ok().lacks("hunter2");
    t.write("../home/.git-credentials", format!("{with_login}\n"));
    t.write("../home/.gitconfig", "[credential]\nhelper = store");
    render(&https.url).ok().out("kind: ConfigMap");

    let own =
        "ssh -F /dev/null -i identity -o BatchMode=yes -o IdentityAgent=none -o UserKnownHostsFile";
    t.env("GIT_SSH_COMMAND", format!("{own}=/dev/null"));
    render(&ssh.url).exits(1).err("host key");
    t.env("GIT_SSH_COMMAND", format!("{own}=known_hosts"));
    render(&ssh.url).ok().out("kind: ConfigMap");
    t.kadenz(format!("render {}/nothing.git", ssh.url))
        .exits(1)
        .err("does not appear to be a git repository");
}
