//! Stacks and git addresses, against a real `git http-backend`, `sshd` and `docker-registry`.

mod addresses;
mod approval;
mod confinement;
mod failures;
mod following;
mod logins;
mod ownership;
mod registries;
mod tenants;

use kadenz_tests::*;

const STACK: &str = "stack/shop";

/// A controller, and a git server whose repository `repo` has the manifests `shop`.
struct Site {
    controller: Controller,
    server: GitServer,
    t: Test,
}

impl Site {
    fn new() -> Self {
        Self::with("")
    }

    /// `flags` are the controller's. In them, `$GIT` is the server's address.
    fn with(flags: &str) -> Self {
        let t = Test::new();
        let server = GitServer::start(&t);
        let flags = flags.replace("$GIT", &server.url);
        let controller = t.controller_with(format!("--watch-namespace $NS {flags}"));
        release(&t, "1");
        Self { controller, server, t }
    }

    /// Its interval is a minute unless the flags say otherwise, so only a sync brings news.
    #[track_caller]
    fn create(&self, flags: &str) -> Output {
        self.t.kadenz(format!("stack create shop {}/repo --path ./shop {flags}", self.server.url))
    }

    #[track_caller]
    fn sync(&self) -> Output {
        self.t.kadenz("stack sync shop")
    }

    /// Pushes, and expects a sync to fail without a write to the tree.
    #[track_caller]
    fn refuses(&self) -> Output {
        self.t.push("repo");
        let mark = self.t.mark();
        let output = self.sync().exits(1);
        tree_writes(&self.t.audit().since(mark)).no_writes();
        output
    }

    /// Returns once the controller has asked the server so many more times.
    fn wait_polls(&self, count: usize) {
        let before = self.server.log().len();
        wait_until("the source is polled", || self.server.log().len() >= before + count);
    }
}

/// Pushes a commit whose ConfigMap `app` has this version.
fn release(t: &Test, version: &str) -> String {
    t.write("repo/shop/app.yaml", config_map("app", &format!("version: '{version}'")));
    t.push("repo")
}

fn running(t: &Test) -> String {
    t.get("cm/app").data("version")
}

fn on_main(commit: &str) -> String {
    format!("main@sha1:{commit}")
}

#[track_caller]
fn wait_applied(t: &Test, revision: &str) -> Value {
    t.wait_for(STACK, |it| it.is_ready() && it.text("/status/appliedRevision") == revision)
}

#[track_caller]
fn wait_reason(t: &Test, reason: &str) -> Value {
    t.wait_for(STACK, |it| it.condition("Ready")["reason"] == reason)
}

fn revisions(t: &Test) -> usize {
    t.get("instance/shop").items("/status/history").len()
}

/// Without statuses and events, which may trail behind an earlier change.
fn tree_writes(audit: &Audit) -> Audit {
    audit.filter(|it| it.subresource != "status" && !["stacks", "events"].contains(&&*it.resource))
}

/// All that the controller has told anyone.
fn assert_never_told(t: &Test, controller: &mut Controller, secret: &str) {
    t.kubectl("get stacks,instances,operatorversions,events -o yaml").ok().lacks(secret);
    controller.output().lacks(secret);
}

fn bundle(t: &Test, folder: &str, dependencies: &str) {
    t.package(folder, &format!("dependencies:\n{dependencies}"), &[]);
}

fn chart(t: &Test, folder: &str, version: &str, template: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let about = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
    t.files(folder, &[("Chart.yaml", &about), ("templates/all.yaml", template)]);
}

/// Puts the chart `web` in the repository at `/www` of each of the test's servers.
fn publish_chart(t: &Test) {
    chart(t, "web", "1.0.0", &config_map("{{ .Release.Name }}", ""));
    t.run("helm", "package web -d www").ok();
    t.run("helm", "repo index www").ok();
}
