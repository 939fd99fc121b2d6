//! Real KUDO packages, installed with their defaults.

use super::*;

#[test]
#[ignore = "needs the corpus"]
fn conformance_each_kudo_package_installs_to_complete_and_uninstalls() {
    let corpus = std::env::var("KADENZ_CORPUS").expect("KADENZ_CORPUS names the corpus");
    let repo = format!("{corpus}/kudo");
    let folders = std::fs::read_dir(&repo).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.map(|path| path.display().to_string()).collect();
    assert!(!folders.is_empty());
    let failed: Vec<_> = std::thread::scope(|scope| {
        let runs =
            Vec::from_iter(folders.iter().map(|it| (it, scope.spawn(|| install(it, &repo)))));
        runs.into_iter().filter_map(|(folder, run)| run.join().err().map(|_| folder)).collect()
    });
    assert_eq!(failed, [""; 0]);
}

fn install(folder: &str, repo: &str) {
    let t = Test::new();
    let install = ["install", folder, "--repo", repo, "--instance", "it"];
    t.kadenz(install).ok();
    let instances = t.list("instances");
    for instance in &instances {
        assert_eq!(instance.at("/status/planStatus/deploy/status"), "COMPLETE", "{folder}");
        assert!(instance.is_ready() && !instance.is("Drifted"), "{instance}");
    }
    let operator = std::fs::read_to_string(format!("{folder}/operator.yaml")).unwrap();
    assert_eq!(instances.len(), 1 + operator.matches("kind: KudoOperator").count());

    for workload in [t.list("sts"), t.list("deploy")].concat() {
        assert_eq!(workload.at("/metadata/generation"), 1, "{} was written twice", workload.name());
    }

    let mark = t.mark();
    t.kadenz(install).ok();
    t.audit().since(mark).no_writes();
    t.kadenz("uninstall --instance it --delete-data").ok();
    t.kubectl("get all,cm,pvc,pdb,sa,role,instances -l heritage=kudo").ok().err("No resources");
}
