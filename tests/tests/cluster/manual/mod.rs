//! The tutorial, the README and the page on GitOps, run as they are written. The commands come from the pages.

mod page;
mod shell;
mod shown;

use std::fs;

use kadenz_tests::*;

use self::shell::Shell;

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

/// Each `sh` block must print what the `text` block after it shows, or nothing if there is none.
#[test]
fn the_tutorial_runs_and_prints_what_it_shows() {
    let t = Test::offline();
    let shell = Shell::with_own_sandbox(&t, "kadenz-tutorial/sandbox");
    let tutorial = read("docs/tutorial.md");

    let mut transcript = String::new();
    let mut blocks = page::blocks(&tutorial).into_iter().peekable();
    while let Some(commands) = blocks.next() {
        assert_eq!(commands.language, "sh", "this follows no command:\n{}", commands.text);
        let expected = blocks.next_if(|it| it.language == "text").map_or("", |it| it.text);
        let output = shell.run(commands.text).exits(commands.exit_code);
        assert!(shown::matches(expected, &output.stdout), "the page shows\n{expected}\n{output}");
        transcript += &output.stdout;
    }

    // The page leaves the progress out, and tells the reader what order to watch for.
    let first = |text: &str| transcript.find(text).unwrap_or_else(|| panic!("no {text:?}"));
    assert!(first("\nshop-db: ready") < first("\nshop-web: running"), "{transcript}");
    assert!(first("\nshop-web: removed") < first("\nshop-db: remov"), "{transcript}");
    assert!(!t.dir.join("kadenz-tutorial/sandbox").exists());
}

#[test]
fn the_readme_installs_kafka_on_a_sandbox() {
    let t = Test::offline();
    let shell = Shell::with_own_sandbox(&t, "s");
    let readme = read("README.md");
    let [commands] = &page::blocks(page::section(&readme, "Try it"))[..] else {
        panic!("expected one block of commands");
    };

    let output = shell.run(commands.text).ok().out("events is ready").out("events-zookeeper");
    output.out("kept       PersistentVolumeClaim").out("events is uninstalled");
    assert!(!t.dir.join("s").exists());
}

/// All but the first block, whose `init` needs real pods: the kind suite runs that.
#[test]
fn the_gitops_page_leads_to_a_synced_repository() {
    let t = Test::private();
    let (server, _controller) = (GitServer::start(&t), t.controller_with(""));
    t.write("platform/README.md", "");
    t.push("platform");
    t.git(".", "clone served/platform.git clone");
    t.write("../home/.gitconfig", "[user]\nname = kadenz\nemail = kadenz@example.org");
    server.set(|rules| rules.demand_login("me:hunter2"));
    for (name, value) in [
        ("REPOSITORY", &*format!("{}/platform", server.url)),
        ("GIT_USER", "me"),
        ("GIT_TOKEN", "hunter2"),
    ] {
        t.env(name, value);
    }

    let manual = read("docs/gitops.md");
    let steps =
        page::blocks(page::section(&manual, "From an empty cluster to a synced repository"));
    let waits = page::blocks(page::section(&manual, "Status"));
    for commands in steps.iter().skip(1).chain(&waits) {
        t.sh(&format!("cd clone\n{}", commands.text)).ok();
    }
    assert_eq!(t.get("cm/greeting").data("text"), "welcome");

    let [resource] = &page::blocks(page::section(&manual, "The resource"))[..] else {
        panic!("expected one block")
    };
    t.write("stack.yaml", resource.text.replace("{name: shop, namespace: shop}", "{name: other}"));
    t.kubectl("create --dry-run=server --validate=strict -f stack.yaml").ok();
}

/// The stack names the namespace `platform`, so it gets a cluster of its own.
#[test]
fn the_readmes_stack_runs_by_its_table_of_commands() {
    let t = Test::private();
    let readme = read("README.md");
    let section = page::section(&readme, "A stack");
    let [stack] = &page::blocks(section)[..] else { panic!("expected one block of YAML") };
    assert_eq!(stack.text, read("examples/shop/operator.yaml"), "the README's copy differs");
    t.run("cp", ["-R", &project("examples"), "."]).ok();

    let shell = Shell::new(&t);
    let mut replicas = Vec::new();
    for command in page::commands_in_table(section) {
        let finds_changes = command.starts_with("kadenz diff");
        shell.run(command).exits(if finds_changes { 4 } else { 0 });
        if t.exists("deploy/shop-orders") {
            let orders = t.get("deploy/shop-orders");
            assert!(orders.to_string().contains(&format!("shop-kafka.{}.svc:9092", t.ns)));
            assert!(t.within("platform").get("instance/cache").is_ready());
            replicas.push(orders.at("/spec/replicas").clone());
        }
    }

    replicas.dedup();
    assert_eq!(replicas, [1, 3, 1], "installed, updated and rolled back");
    assert_eq!(t.names("instances"), ["carts", "sessions", "visits"]);
    assert!(!t.within("platform").exists("instance/cache"));
}
