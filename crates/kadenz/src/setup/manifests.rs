//! The objects that run a controller, as pure functions of its settings.

use kadenz_api::Instance;
use kadenz_api::names::{GROUP, SYSTEM_NAMESPACE};
use kadenz_cluster::lease::Share;
use kadenz_object::text;
use serde_json::{Value, json};

/// Selects the Deployments and pods of every controller.
pub const CONTROLLER_SELECTOR: &str =
    "app.kubernetes.io/name=kadenz,app.kubernetes.io/component=controller";
/// The name of the account, and of a controller that serves everything.
pub const NAME: &str = "kadenz-controller";
const RBAC: &str = "rbac.authorization.k8s.io";
const RESOURCES: [&str; 3] = ["instances", "operators", "operatorversions"];
const PORT: u16 = 8080;

/// Which Instances a controller serves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Sorted. All, if empty.
    pub namespaces: Vec<String>,
    pub shard: Option<String>,
}

impl Scope {
    /// The name of its Deployment, which fits a label and differs for each scope.
    pub fn name(&self) -> String {
        if *self == Self::default() {
            return NAME.into();
        }
        let words: Vec<_> = self.shard.iter().chain(&self.namespaces).map(String::as_str).collect();
        let readable = words.join("-").to_lowercase().replace(['.', '_'], "-");
        // FNV-1a, since the name must be the same in every release.
        let key =
            format!("{}/{}", self.shard.as_deref().unwrap_or_default(), self.namespaces.join(","));
        let hash = key
            .bytes()
            .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        format!("{NAME}-{readable:.20}-{hash:08x}")
    }

    pub fn serves(&self, instance: &Instance) -> bool {
        let shard = self.shard.clone().unwrap_or_default();
        Share { namespaces: self.namespaces.clone(), shard }.has(instance)
    }

    /// Whether some Instance would have two controllers.
    pub fn overlaps(&self, other: &Self) -> bool {
        let everywhere = self.namespaces.is_empty() || other.namespaces.is_empty();
        self.shard == other.shard
            && (everywhere || self.namespaces.iter().any(|it| other.namespaces.contains(it)))
    }
}

/// The settings of one controller.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Controller {
    pub scope: Scope,
    pub image: String,
    pub pull_policy: String,
    /// [`NAME`], or an account that an administrator made.
    pub account: String,
    pub multi_tenant: bool,
}

impl Controller {
    /// The settings of an installed Deployment.
    pub fn read(deployment: &Value) -> Self {
        let pod = &deployment["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let arguments = container["args"].as_array().into_iter().flatten();
        let arguments = arguments.filter_map(Value::as_str).flat_map(|it| it.splitn(2, '='));
        let arguments: Vec<_> = arguments.collect();
        let values = |flag: &'static str| {
            arguments.windows(2).filter(move |it| it[0] == flag).map(|it| it[1].to_owned())
        };
        Self {
            scope: Scope {
                namespaces: values("--watch-namespace").collect(),
                shard: values("--shard").next(),
            },
            image: text(container, "/image").into(),
            pull_policy: text(container, "/imagePullPolicy").into(),
            account: text(pod, "/serviceAccountName").into(),
            multi_tenant: arguments.contains(&"--multi-tenant"),
        }
    }

    /// Everything but the CRDs and the edit role, in the order of applying.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = lasting();
        if self.account == NAME {
            objects.extend(account());
        }
        objects.extend(self.own());
        objects
    }

    /// What belongs to this controller alone.
    pub fn own(&self) -> [Value; 3] {
        let ports = json!([{"name": "http", "port": PORT, "targetPort": "http"}]);
        [
            self.object("v1", "Service", json!({"selector": self.labels(), "ports": ports})),
            self.object(
                "policy/v1",
                "PodDisruptionBudget",
                json!({
                    "selector": {"matchLabels": self.labels()},
                    "maxUnavailable": 1,
                    "unhealthyPodEvictionPolicy": "AlwaysAllow",
                }),
            ),
            self.deployment(),
        ]
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "kadenz",
            "app.kubernetes.io/component": "controller",
            "app.kubernetes.io/instance": self.scope.name(),
        })
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.scope.name(), "namespace": SYSTEM_NAMESPACE, "labels": self.labels()});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    pub fn deployment(&self) -> Value {
        let selector = json!({"matchLabels": self.labels()});
        let pod = json!({
            "serviceAccountName": self.account,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "topologySpreadConstraints": [{
                "maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector,
            }],
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "containers": [self.container()],
            "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}}],
        });
        self.object("apps/v1", "Deployment", json!({
            "replicas": 2,
            "selector": selector,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": {"metadata": {"labels": self.labels()}, "spec": pod},
        }))
    }

    fn container(&self) -> Value {
        let listen = format!("0.0.0.0:{PORT}");
        let mut arguments = vec!["controller", "--listen", &listen, "--log-format", "json"];
        arguments.extend(self.multi_tenant.then_some("--multi-tenant"));
        arguments.extend(self.scope.namespaces.iter().flat_map(|name| ["--watch-namespace", name]));
        arguments.extend(self.scope.shard.iter().flat_map(|name| ["--shard", name]));
        let probe = |path: &str, period: u32, failures: u32| {
            json!({
                "httpGet": {"path": path, "port": "http"},
                "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures,
            })
        };
        json!({
            "name": "controller",
            "image": self.image,
            "imagePullPolicy": self.pull_policy,
            "command": ["kadenz"],
            "args": arguments,
            "env": [
                {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                // helm keeps its caches under the home folder.
                {"name": "HOME", "value": "/tmp"},
            ],
            "ports": [{"name": "http", "containerPort": PORT}],
            "livenessProbe": probe("/healthz", 10, 6),
            "readinessProbe": probe("/readyz", 2, 3),
            "resources": {
                "requests": {"cpu": "100m", "memory": "128Mi"},
                "limits": {"cpu": "2", "memory": "1Gi"},
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        })
    }
}

fn named(api_version: &str, kind: &str, name: &str) -> Value {
    let mut metadata = json!({"name": name, "labels": {"app.kubernetes.io/name": "kadenz"}});
    if !kind.starts_with("Cluster") && kind != "Namespace" {
        metadata["namespace"] = SYSTEM_NAMESPACE.into();
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn role(kind: &str, name: &str, aggregate_to: &[&str], rule: Value) -> Value {
    let mut role = named(&format!("{RBAC}/v1"), kind, name);
    for target in aggregate_to {
        role["metadata"]["labels"][format!("{RBAC}/aggregate-to-{target}")] = "true".into();
    }
    role["rules"] = json!([rule]);
    role
}

fn binding(role_kind: &str, role: &str, name: &str, subject: Value) -> Value {
    let mut binding = named(&format!("{RBAC}/v1"), &format!("{role_kind}Binding"), name);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": role_kind, "name": role});
    binding["subjects"] = json!([subject]);
    binding
}

/// What outlives the controllers: everyone may still read Instances, and see that none runs.
fn lasting() -> Vec<Value> {
    const LEASES: &str = "kadenz-lease-reader";
    let mut namespace = named("v1", "Namespace", SYSTEM_NAMESPACE);
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted".into();
    let read = ["get", "list", "watch"];
    vec![
        namespace,
        role(
            "Role",
            LEASES,
            &[],
            json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": read}),
        ),
        binding(
            "Role",
            LEASES,
            LEASES,
            json!({"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}),
        ),
        role(
            "ClusterRole",
            "kadenz-view",
            &["view"],
            json!({"apiGroups": [GROUP], "resources": RESOURCES, "verbs": read}),
        ),
    ]
}

/// A package may hold any object, RBAC included, so nothing less than `cluster-admin` serves.
pub fn account() -> [Value; 2] {
    let subject = json!({"kind": "ServiceAccount", "name": NAME, "namespace": SYSTEM_NAMESPACE});
    [named("v1", "ServiceAccount", NAME), binding("ClusterRole", "cluster-admin", NAME, subject)]
}

/// Lets a namespace's editors make Instances. Safe only while every controller is multi-tenant.
/// It leaves `instances/status` out, since the status says what the controller deletes.
pub fn edit_role() -> Value {
    let verbs = ["create", "update", "patch", "delete", "deletecollection"];
    role(
        "ClusterRole",
        "kadenz-edit",
        &["edit"],
        json!({"apiGroups": [GROUP], "resources": RESOURCES, "verbs": verbs}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(shard: Option<&str>, namespaces: &[&str]) -> Scope {
        Scope {
            shard: shard.map(Into::into),
            namespaces: namespaces.iter().map(|&it| it.into()).collect(),
        }
    }

    #[test]
    fn settings_are_read_back_from_the_deployment() {
        let controller = Controller {
            scope: scope(Some("blue"), &["a", "b"]),
            image: "kadenz:1".into(),
            pull_policy: "Never".into(),
            account: "mine".into(),
            multi_tenant: true,
        };
        assert_eq!(Controller::read(&controller.deployment()), controller);
        assert!(controller.objects().iter().all(|object| object["kind"] != "ClusterRoleBinding"));
    }

    #[test]
    fn every_scope_has_a_valid_name_of_its_own() {
        let long = "x".repeat(63);
        let scopes = [
            scope(None, &[]),
            scope(Some("a"), &[]),
            scope(None, &["a"]),
            scope(Some("A_."), &[]),
            scope(Some(&long), &[&long]),
        ];
        let names: std::collections::BTreeSet<_> = scopes.iter().map(Scope::name).collect();
        assert_eq!(names.len(), scopes.len());
        assert!(
            names.iter().all(|name| kadenz_api::names::check_namespace_name(name).is_ok()),
            "{names:?}"
        );
    }

    #[test]
    fn scopes_overlap_only_within_a_shard_and_a_namespace() {
        assert!(scope(None, &[]).overlaps(&scope(None, &["a"])));
        assert!(!scope(None, &["b"]).overlaps(&scope(None, &["a"])));
        assert!(!scope(Some("blue"), &[]).overlaps(&scope(None, &[])));
    }
}
