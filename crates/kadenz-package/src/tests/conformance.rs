//! Real KUDO packages.

use super::*;
use crate::testing::corpus;

fn options() -> Options {
    Options { repo: Some(corpus("kudo").display().to_string()), ..Options::default() }
}

#[test]
#[ignore = "needs the corpus"]
fn conformance_each_kudo_package_loads_resolves_verifies_and_archives() {
    let folders: Vec<_> =
        std::fs::read_dir(corpus("kudo")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let graph = crate::resolve(folder.to_str().unwrap(), &options()).unwrap();
        let report = crate::verify::verify(&folder, &[], &options(), true).unwrap();
        assert_eq!(report.errors, [], "{}", folder.display());
        let site = Site::new();
        site.write("p.tgz", crate::pack(&folder, Some(&options())).unwrap().bytes);
        assert_eq!(site.resolve("p.tgz").unwrap().root().spec, graph.root().spec);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn conformance_flink_demo_gets_the_three_children_that_it_names() {
    let graph = crate::resolve("flink-demo", &options()).unwrap();
    assert_eq!(
        titles(&graph),
        ["flink 0.2.1", "flink-demo 0.1.6", "kafka 1.3.1", "zookeeper 0.3.1"]
    );
}
