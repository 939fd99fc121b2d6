//! A folder is stored whole, so what a kill leaves of it may hold the user's Secrets.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use kadenz_tests::*;

use super::proxy::{Fault, Proxy};
use super::scenario::secret;

#[test]
fn no_kill_of_an_uninstall_leaves_a_copy_of_a_folder() {
    let t = Test::new();
    t.write("m/secret.yaml", secret("token", "hush"));
    kill_each_uninstall(&t, 1);
}

#[test]
#[ignore = "make chaos runs it"]
fn no_kill_of_an_uninstall_leaves_a_chunk_of_a_large_folder() {
    let t = Test::new();
    let noise = |index: u32| BuildHasherDefault::<DefaultHasher>::new().hash_one(index);
    for file in 0..4 {
        let text: String = (0..35_000).map(|at| format!("{:x}", noise(at * 4 + file))).collect();
        t.write(&format!("m/{file}.yaml"), secret(&format!("token-{file}"), &text));
    }
    kill_each_uninstall(&t, 2);
}

/// The folder `m` is stored in so many Secrets.
fn kill_each_uninstall(t: &Test, pieces: usize) {
    let proxy = Proxy::start(t);
    let uninstall = "apply m --instance a --state absent";
    for at in 0.. {
        t.kadenz("apply m --instance a").ok();
        let is_content = |it: &&Value| it["type"] == "kadenz.dev/content";
        assert_eq!(t.list("secrets").iter().filter(is_content).count(), pieces);
        proxy.inject(move |call| match call.write {
            Some(made) if made == at => Fault::HoldReply,
            Some(made) if made > at => Fault::Ignore,
            _ => Fault::None,
        });
        let mut process =
            Process::start(t.command("kadenz", uninstall).env("KUBECONFIG", &proxy.kubeconfig));
        wait_until("the write or the end", || proxy.injected() > 0 || !process.is_running());
        drop(process);
        t.kadenz(uninstall).ok();
        assert_eq!(t.names("secrets"), [""; 0], "after write {at}");
        if proxy.injected() == 0 {
            return assert!(at > 0, "no write was seen");
        }
    }
}

#[test]
fn content_that_a_killed_uninstall_doomed_stays_once_it_is_wanted_again() {
    let t = Test::new();
    t.write("m/secret.yaml", secret("token", "hush"));
    t.kadenz("apply m --instance a").ok();
    let (proxy, mut is_dead) = (Proxy::start(&t), false);
    proxy.inject(move |call| {
        if is_dead {
            return Fault::Ignore;
        }
        is_dead = call.line.starts_with("DELETE") && call.line.contains("/operatorversions/");
        if is_dead { Fault::HoldReply } else { Fault::None }
    });
    let mut uninstall = t.command("kadenz", "uninstall --instance a");
    let process = Process::start(uninstall.env("KUBECONFIG", &proxy.kubeconfig));
    wait_until("the version is deleted", || proxy.injected() > 0);
    drop(process);
    let doomed = || {
        let is_doomed = |it: &&Value| it["metadata"]["labels"]["kadenz.dev/collect"] == "true";
        t.list("secrets").iter().filter(is_doomed).count()
    };
    assert_eq!(doomed(), 1);
    t.kadenz("apply m --instance a").ok();
    assert_eq!(doomed(), 0);
    t.kadenz("diff --instance a").ok();
}
