//! The objects that run a controller, as pure functions of its settings.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{
    Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment,
};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EmptyDirVolumeSource, EnvVar, EnvVarSource,
    HTTPGetAction, ObjectFieldSelector, PodSecurityContext, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, SeccompProfile, SecurityContext, Service, ServicePort, ServiceSpec,
    TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kadenz_api::names::SYSTEM_NAMESPACE;
use serde_json::{Value, json};

use super::access;
use crate::controllers::{Controller, NAME};

const PORT: i32 = 8080;
const PORT_NAME: &str = "http";
/// The image's user and group.
const NON_ROOT: i64 = 65532;
/// The only volume, since the root file system is read-only.
const TMP_VOLUME: &str = "tmp";
const TMP_PATH: &str = "/tmp";

/// Everything but the CRDs and the edit role, in the order of applying.
pub fn all(controller: &Controller) -> Vec<Value> {
    let mut objects = access::permanent();
    if controller.account == NAME {
        objects.extend(access::account());
    }
    objects.extend(own(controller));
    objects
}

/// What belongs to this controller alone. The Deployment is last.
pub fn own(controller: &Controller) -> [Value; 3] {
    [
        json!(service(controller)),
        json!(disruption_budget(controller)),
        json!(deployment(controller)),
    ]
}

fn labels(controller: &Controller) -> BTreeMap<String, String> {
    BTreeMap::from([
        ("app.kubernetes.io/name".into(), "kadenz".into()),
        ("app.kubernetes.io/component".into(), "controller".into()),
        ("app.kubernetes.io/instance".into(), controller.scope.name()),
    ])
}

fn selector(controller: &Controller) -> LabelSelector {
    LabelSelector { match_labels: Some(labels(controller)), ..Default::default() }
}

fn metadata(controller: &Controller) -> ObjectMeta {
    ObjectMeta {
        name: Some(controller.scope.name()),
        namespace: Some(SYSTEM_NAMESPACE.into()),
        labels: Some(labels(controller)),
        ..Default::default()
    }
}

fn service(controller: &Controller) -> Service {
    let port = ServicePort {
        name: Some(PORT_NAME.into()),
        port: PORT,
        target_port: Some(IntOrString::String(PORT_NAME.into())),
        ..Default::default()
    };
    let spec = ServiceSpec {
        selector: Some(labels(controller)),
        ports: Some(vec![port]),
        ..Default::default()
    };
    Service { metadata: metadata(controller), spec: Some(spec), status: None }
}

fn disruption_budget(controller: &Controller) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        selector: Some(selector(controller)),
        max_unavailable: Some(IntOrString::Int(1)),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        ..Default::default()
    };
    PodDisruptionBudget { metadata: metadata(controller), spec: Some(spec), status: None }
}

pub fn deployment(controller: &Controller) -> Deployment {
    let strategy = DeploymentStrategy {
        type_: Some("RollingUpdate".into()),
        rolling_update: Some(RollingUpdateDeployment {
            max_surge: Some(IntOrString::Int(1)),
            max_unavailable: Some(IntOrString::Int(0)),
        }),
    };
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta { labels: Some(labels(controller)), ..Default::default() }),
        spec: Some(pod(controller)),
    };

    let spec = DeploymentSpec {
        replicas: Some(2),
        selector: selector(controller),
        strategy: Some(strategy),
        template,
        ..Default::default()
    };
    Deployment { metadata: metadata(controller), spec: Some(spec), status: None }
}

fn pod(controller: &Controller) -> PodSpec {
    let security = PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(NON_ROOT),
        run_as_group: Some(NON_ROOT),
        fs_group: Some(NON_ROOT),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            ..Default::default()
        }),
        ..Default::default()
    };

    let across_nodes = TopologySpreadConstraint {
        max_skew: 1,
        topology_key: "kubernetes.io/hostname".into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector(controller)),
        ..Default::default()
    };

    let empty_dir =
        EmptyDirVolumeSource { size_limit: Some(Quantity("1Gi".into())), ..Default::default() };
    let tmp = Volume { name: TMP_VOLUME.into(), empty_dir: Some(empty_dir), ..Default::default() };

    PodSpec {
        service_account_name: Some(controller.account.clone()),
        security_context: Some(security),
        topology_spread_constraints: Some(vec![across_nodes]),
        node_selector: Some([("kubernetes.io/os".into(), "linux".into())].into()),
        containers: vec![container(controller)],
        volumes: Some(vec![tmp]),
        ..Default::default()
    }
}

fn container(controller: &Controller) -> Container {
    let port =
        ContainerPort { name: Some(PORT_NAME.into()), container_port: PORT, ..Default::default() };
    let tmp =
        VolumeMount { name: TMP_VOLUME.into(), mount_path: TMP_PATH.into(), ..Default::default() };

    let resources = ResourceRequirements {
        requests: Some(cpu_and_memory("100m", "128Mi")),
        limits: Some(cpu_and_memory("2", "1Gi")),
        ..Default::default()
    };
    let security = SecurityContext {
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        ..Default::default()
    };

    Container {
        name: "controller".into(),
        image: Some(controller.image.clone()),
        image_pull_policy: Some(controller.pull_policy.clone()),
        command: Some(vec!["kadenz".into()]),
        args: Some(arguments(controller)),
        env: Some(environment()),
        ports: Some(vec![port]),
        liveness_probe: Some(probe("/healthz", 10, 6)),
        readiness_probe: Some(probe("/readyz", 2, 3)),
        resources: Some(resources),
        security_context: Some(security),
        volume_mounts: Some(vec![tmp]),
        ..Default::default()
    }
}

/// [`Controller::of_pod`] reads the settings back from these.
fn arguments(Controller { scope, multi_tenant, allowed_sources, .. }: &Controller) -> Vec<String> {
    let listen = format!("0.0.0.0:{PORT}");
    let mut arguments = vec!["controller", "--listen", &listen, "--log-format", "json"];
    arguments.extend(multi_tenant.then_some("--multi-tenant"));
    arguments.extend(allowed_sources.iter().flat_map(|prefix| ["--allow-source", prefix]));
    arguments.extend(scope.namespaces.iter().flat_map(|name| ["--watch-namespace", name]));
    arguments.extend(scope.shard.iter().flat_map(|name| ["--shard", name]));
    arguments.into_iter().map(Into::into).collect()
}

fn environment() -> Vec<EnvVar> {
    let own_name = ObjectFieldSelector { field_path: "metadata.name".into(), api_version: None };
    let own_name = EnvVarSource { field_ref: Some(own_name), ..Default::default() };
    vec![
        EnvVar { name: "POD_NAME".into(), value: None, value_from: Some(own_name) },
        // helm keeps its caches under the home folder.
        EnvVar { name: "HOME".into(), value: Some(TMP_PATH.into()), value_from: None },
    ]
}

fn probe(path: &str, period_seconds: i32, failure_threshold: i32) -> Probe {
    let port = IntOrString::String(PORT_NAME.into());
    Probe {
        http_get: Some(HTTPGetAction { path: Some(path.into()), port, ..Default::default() }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        failure_threshold: Some(failure_threshold),
        ..Default::default()
    }
}

fn cpu_and_memory(cpu: &str, memory: &str) -> BTreeMap<String, Quantity> {
    [("cpu".into(), Quantity(cpu.into())), ("memory".into(), Quantity(memory.into()))].into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controllers::Scope;

    #[test]
    fn settings_are_read_back_from_the_deployment() {
        let controller = Controller {
            scope: Scope { shard: Some("blue".into()), namespaces: vec!["a".into(), "b".into()] },
            image: "kadenz:1".into(),
            pull_policy: "Never".into(),
            account: "mine".into(),
            multi_tenant: true,
            allowed_sources: vec!["https://git.example.org/team".into()],
        };
        assert_eq!(Controller::read(&json!(deployment(&controller))), controller);
        assert!(all(&controller).iter().all(|object| object["kind"] != "ClusterRoleBinding"));
    }
}
