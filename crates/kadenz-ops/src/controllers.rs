//! The controllers that are installed in a cluster, and their settings.

use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_api::{Instance, Stack};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lease::Share;
use kadenz_cluster::objects;
use kadenz_object::{items, text};
use serde_json::Value;

use crate::Result;

/// Selects the Deployments and pods of every controller.
pub const SELECTOR: &str = "app.kubernetes.io/name=kadenz,app.kubernetes.io/component=controller";
/// The name of the default account, and of a controller that serves everything.
pub const NAME: &str = "kadenz-controller";

/// The controllers that `init` has installed.
pub async fn installed(connection: &Connection) -> Result<Vec<Controller>> {
    let all =
        objects::list(connection, "apps/v1", "Deployment", SYSTEM_NAMESPACE, SELECTOR).await?;
    Ok(all.iter().map(Controller::read).collect())
}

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
        self.share().has(instance)
    }

    pub fn serves_stack(&self, stack: &Stack) -> bool {
        self.share().covers(stack.namespace_name(), stack.shard())
    }

    fn share(&self) -> Share {
        Share { namespaces: self.namespaces.clone(), shard: self.shard.clone().unwrap_or_default() }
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
    /// `kadenz-controller`, or an account that an administrator made.
    pub account: String,
    pub multi_tenant: bool,
    /// The addresses from which Stacks may fetch.
    pub allowed_sources: Vec<String>,
}

impl Controller {
    /// The settings of an installed Deployment.
    pub fn read(deployment: &Value) -> Self {
        Self::of_pod(&deployment["spec"]["template"])
    }

    /// The settings with which a pod, or a pod of this template, runs.
    pub fn of_pod(pod: &Value) -> Self {
        let container = &pod["spec"]["containers"][0];
        let arguments = items(container, "/args").iter();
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
            account: text(pod, "/spec/serviceAccountName").into(),
            allowed_sources: values("--allow-source").collect(),
            multi_tenant: arguments.contains(&"--multi-tenant"),
        }
    }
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
