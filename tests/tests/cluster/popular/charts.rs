//! One test for each chart, and what that chart needs in a sandbox.

use std::collections::BTreeSet;
use std::fs;

use kadenz_tests::platform::{archive, corpus, values_file};

use super::lifecycle::assert_same_lifecycle;

/// The value that each upgrade sets.
pub const CHANGED: &str = "changed-by-the-upgrade";

/// A chart of the corpus. Its release has the same name.
#[derive(Clone, Copy)]
pub struct Chart {
    pub name: &'static str,
    pub namespace: &'static str,
    /// The paths of the values that the upgrade sets to [`CHANGED`].
    pub changes: &'static [&'static str],
    /// Kinds that become ready only through a program that a sandbox does not run.
    pub assume_ready: &'static [&'static str],
    /// More flags for Helm's install. Its later revisions follow the first.
    pub helm_flags: &'static str,
    /// A chart that must be there first, and its flags. Helm installs it, in both clusters.
    pub needs: Option<(&'static str, &'static str)>,
}

impl Chart {
    const fn changing(changes: &'static [&'static str]) -> Self {
        Self {
            name: "",
            namespace: "apps",
            changes,
            assume_ready: &[],
            helm_flags: "",
            needs: None,
        }
    }

    /// The archive, the namespace and the corpus's values, as arguments for Helm and kadenz alike.
    pub fn arguments(&self) -> String {
        let values = values_file(self.name).map(|file| format!("-f '{file}'"));
        format!("'{}' -n {} {}", archive(self.name), self.namespace, values.unwrap_or_default())
    }
}

/// Gives each chart a test, and lists it in `TESTED`.
macro_rules! charts {
    ($($test:ident: $name:literal => $chart:expr;)*) => {
        const TESTED: &[&str] = &[$($name),*];
        $(
            #[test]
            #[ignore = "needs KADENZ_CORPUS"]
            fn $test() {
                assert_same_lifecycle(&Chart { name: $name, ..$chart });
            }
        )*
    };
}

charts! {
    conformance_argo_cd: "argo-cd" => Chart::changing(&["configs.params.test", "server.podLabels.test"]);
    conformance_cert_manager: "cert-manager" => Chart::changing(&["podLabels.test"]);
    conformance_cloudnative_pg: "cloudnative-pg" => Chart::changing(&["config.data.TEST"]);
    conformance_cnpg_cluster: "cnpg-cluster" => Chart {
        assume_ready: &["Cluster"],
        // The Cluster holds nulls. A create drops them, but a server-side apply by Helm is refused.
        helm_flags: "--server-side=false",
        // No webhook answers in a sandbox, and by default the operator's would refuse every Cluster,
        // from Helm as from kadenz.
        needs: Some((
            "cloudnative-pg",
            "--set webhook.mutating.failurePolicy=Ignore --set webhook.validating.failurePolicy=Ignore",
        )),
        ..Chart::changing(&["cluster.postgresql.parameters.application_name"])
    };
    conformance_external_secrets: "external-secrets" => Chart::changing(&["podLabels.test"]);
    conformance_grafana: "grafana" => Chart::changing(&["env.TEST"]);
    conformance_ingress_nginx: "ingress-nginx" => Chart::changing(&["controller.config.test", "controller.podLabels.test"]);
    conformance_istio_base: "istio-base" => Chart {
        namespace: "istio-system",
        ..Chart::changing(&["global.imagePullSecrets[0]"])
    };
    conformance_istiod: "istiod" => Chart {
        namespace: "istio-system",
        needs: Some(("istio-base", "")),
        ..Chart::changing(&["podAnnotations.test"])
    };
    conformance_kube_prometheus_stack: "kube-prometheus-stack" => Chart {
        assume_ready: &["Alertmanager", "Prometheus"],
        ..Chart::changing(&["prometheus.prometheusSpec.externalLabels.test"])
    };
    conformance_kyverno: "kyverno" => Chart::changing(&["admissionController.podLabels.test"]);
    conformance_metrics_server: "metrics-server" => Chart {
        assume_ready: &["APIService"],
        ..Chart::changing(&["podLabels.test"])
    };
    conformance_postgresql: "postgresql" => Chart::changing(&["primary.podAnnotations.test"]);
    conformance_redis: "redis" => Chart::changing(&["master.podAnnotations.test"]);
    conformance_traefik: "traefik" => Chart::changing(&["deployment.podLabels.test"]);
    conformance_velero: "velero" => Chart {
        assume_ready: &["BackupStorageLocation"],
        ..Chart::changing(&["podLabels.test"])
    };
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_every_chart_of_the_folder_has_a_test() {
    let entries = fs::read_dir(corpus("popular")).unwrap();
    let files = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let charts = files.filter(|file| file != "README.md" && !file.ends_with(".values.yaml"));
    let tested: BTreeSet<_> = TESTED.iter().map(|name| format!("{name}.tgz")).collect();
    assert_eq!(charts.collect::<BTreeSet<_>>(), tested);
}
