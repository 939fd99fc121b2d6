//! A repository's content has no powers.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn content_reads_no_variable_no_file_outside_and_no_network() {
    let t = Test::new();
    t.env("PLANTED", "hunter2");
    let (server, other) = (GitServer::start(&t), GitServer::start(&t));
    let mut site = Site { controller: t.controller(), server, t };
    let t = &site.t;
    let good = release(t, "1");
    site.create("").ok();
    let outside = t.write("outside/a.yaml", config_map("outside", "text: hunter2"));
    let refuses = |cause: &str| {
        site.refuses().err(cause);
        t.kadenz(format!("render git+{}/repo//shop", site.server.url))
            .exits(2)
            .err(cause)
            .lacks("hunter2");
        t.git("repo", &format!("reset --hard {good}"));
    };

    t.write(
        "repo/shop/b.yaml",
        format!("# @TEMPLATE@\n{}", config_map("b", "text: '{{ env \"PLANTED\" }}'")),
    );
    refuses("shop/b.yaml");
    for target in [outside.as_path(), "../../outside/a.yaml".as_ref()] {
        symlink(target, t.dir.join("repo/shop/b.yaml")).unwrap();
        refuses("shop/b.yaml: this link leads outside the repository");
    }
    symlink("../../outside", t.dir.join("repo/shop/more")).unwrap();
    refuses("shop/more: this link leads outside");

    for base in [format!("{}/repo.git//shop", other.url), "../../outside".into()] {
        t.write("repo/shop/kustomization.yaml", format!("resources: ['{base}']"));
        refuses("may read only its repository");
    }
    // Kustomize takes these for paths, once it has failed to read them as YAML.
    let remote = format!("resources: ['{}/www/a.yaml']", other.url);
    for entry in ["x\n/../inner", "{a: b} #/../inner", "x\n/../../../outside", "a: b\n/inner"] {
        for folder in ["inner", "a: b\n/inner"] {
            t.write(&format!("repo/shop/{folder}/kustomization.yaml"), &remote);
        }
        t.write("repo/shop/kustomization.yaml", json!({"generators": [entry]}).to_string());
        refuses("may read only its repository");
    }
    for path in ["../../outside".into(), outside.display().to_string()] {
        bundle(t, "repo/shop", &format!("- {{name: a, manifests: '{path}'}}"));
        refuses("leads outside the repository");
    }
    chart(t, "repo/web", "1.0.0", &config_map("web", ""));
    bundle(t, "repo/shop", "- {name: a, helm: {chart: ../web}, valuesFiles: [values.yaml]}");
    symlink(&outside, t.dir.join("repo/shop/values.yaml")).unwrap();
    refuses("values.yaml: this link leads outside");

    t.patch(STACK, "{spec: {path: ../outside}}");
    site.refuses().err("leads outside the repository");
    assert!(other.log().is_empty() && !t.exists("cm/outside"));
    assert_never_told(t, &mut site.controller, "hunter2");
}

#[test]
fn a_charts_schema_is_not_downloaded_for_the_controllers_preview() {
    let site = Site::new();
    let (t, other) = (&site.t, GitServer::start(&site.t));
    t.git("repo", "rm -r --quiet shop");
    chart(t, "repo/shop", "1.0.0", &config_map("app", ""));
    t.write("www/schema.json", "{}");
    t.write(
        "repo/shop/values.schema.json",
        json!({"$ref": format!("{}/www/schema.json", other.url)}).to_string(),
    );
    t.push("repo");
    site.create("").ok();
    assert!(other.log().is_empty());
}

#[test]
fn links_inside_are_followed_and_nothing_of_git_runs() {
    let site = Site::new();
    let (t, other) = (&site.t, GitServer::start(&site.t));
    t.write("repo/common/shared.yaml", config_map("shared", "id: '$Id$'"));
    symlink("../common", t.dir.join("repo/shop/common")).unwrap();
    symlink("/etc", t.dir.join("repo/unrelated")).unwrap();
    t.write("repo/.gitattributes", "*.yaml filter=plant ident\n");
    t.write(
        "repo/.gitmodules",
        format!("[submodule \"a\"]\npath = vendor\nurl = {}/repo", other.url),
    );
    let commit = t.push("repo");
    let add_submodule = |path: &str| {
        std::fs::create_dir(t.dir.join("repo").join(path)).unwrap();
        t.git("repo", &format!("update-index --add --cacheinfo 160000,{commit},{path}"));
    };
    add_submodule("vendor");
    t.push("repo");

    site.create("").ok();
    assert_eq!(t.get("cm/shared").data("id"), "$Id$");
    add_submodule("shop/vendor");
    site.refuses().err("shop/vendor: this is a submodule");
    assert!(other.log().is_empty());
}

#[test]
fn what_git_does_not_hold_is_refused_only_where_it_would_be_read() {
    let t = Test::offline();
    let server = GitServer::start(&t);
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n";
    chart(&t, "repo/web", "1.0.0", &config_map("web", ""));
    t.files("repo/web", &[(".helmignore", "docs/"), ("docs/logo.png", pointer)]);
    symlink("/nowhere", t.dir.join("repo/web/docs/link")).unwrap();
    t.files("repo/shop", &[("logo.png", pointer), ("a\\b", "")]);
    release(&t, "1");

    let render = |folder: &str| t.kadenz(format!("render git+{}/repo//{folder}", server.url));
    render("web").ok();
    render("shop").ok();
    t.write("repo/web/files/big.json", pointer);
    t.write("repo/shop/big.json", pointer);
    t.push("repo");
    for folder in ["web", "shop"] {
        render(folder).exits(2).err("big.json: this file is kept in Git LFS");
    }
}

#[test]
fn a_commit_past_the_limits_is_refused() {
    let t = Test::offline();
    let server = GitServer::start(&t);
    release(&t, "1");
    let render = || t.kadenz(format!("render git+{}/repo//shop", server.url));

    // Each is small as a pack.
    t.write("repo/large", vec![0; 65 << 20]);
    t.push("repo");
    render().exits(2).err("larger than the limit of 64 MiB");

    t.sh("cd repo; tree=$(git rev-parse HEAD:shop)
        for level in 1 2 3 4 5 6 7 8 9; do
          tree=$(for name in a b c d e f g h i j; do printf '040000 tree %s\\t%s\\n' $tree $name; done | git mktree)
        done
        git update-ref refs/heads/main $(git -c user.name=a -c user.email=a@example.org commit-tree -m many $tree)")
        .ok();
    t.push_as_it_is("repo");
    render().exits(2).err("more than the limit of 20000 files");
}
