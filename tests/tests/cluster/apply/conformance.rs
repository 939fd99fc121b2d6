//! A real folder of phased manifests.

use kadenz_tests::platform::corpus;
use kadenz_tests::*;

use super::*;

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_strimzis_folder_applies_and_a_second_run_writes_nothing() {
    let t = Test::private();
    let command = format!("apply '{}' --instance strimzi -o json", corpus("phased/strimzi"));
    let done = actions(&t.kadenz(&command).ok());
    assert!(done.len() == 27 && done.iter().all(|it| it.starts_with("created")), "{done:?}");
    t.audit().order(&[
        "create serviceaccount/strimzi-cluster-operator",
        "create clusterrole/strimzi-kafka-client",
        "create crd/kafkas.kafka.strimzi.io",
        "create cm/strimzi-cluster-operator",
        "create deploy/strimzi-cluster-operator",
    ]);
    assert_quiet(&t, &command);
}
