//! `operators/registry` with a real registry.

use kadenz_tests::*;

use crate::{cluster, parameter_file, show};

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn the_registry_answers_over_tls_with_the_given_certificate() {
    let t = cluster();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    t.write("ca.pem", &certificate);
    let parameters =
        json!({"TLS_CERTIFICATE": certificate, "TLS_KEY": key, "STORAGE_QUOTA": "1Gi"});
    parameter_file(&t, "registry.yaml", "KADENZ_E2E_REGISTRY_IMAGE", parameters);
    show(t.kadenz("install registry --instance images -P registry.yaml --timeout 5m"));
    assert!(!t.get("instance/images").to_string().contains("PRIVATE KEY"));

    let forward = "port-forward --address 127.0.0.1 service/images :5000";
    let mut forward = Process::start(&mut t.command("kubectl", forward));
    let printed = forward.wait_says(" -> ").stdout;
    let address = printed.split(' ').find(|word| word.starts_with("127.0.0.1:")).unwrap();
    let answer = t.run("curl", format!("-isS --fail --cacert ca.pem https://{address}/v2/"));
    show(answer.out("registry/2.0"));
}
