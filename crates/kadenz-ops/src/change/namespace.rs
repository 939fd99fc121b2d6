//! The namespace of a new Instance: finding it, creating it, or waiting for it.

use std::time::Duration;

use kadenz_api::names::annotation;
use kadenz_api::{ObjectId, Sharing};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::objects;
use kadenz_engine::Report;
use kadenz_object as object;
use kadenz_object::{Problem, Target, yaml};
use kadenz_render::Context;
use serde_json::{Value, json};

use super::proposal::Proposal;
use super::request::{Change, NamespacePolicy, Verb};
use crate::Result;
use crate::error::Refusal;

/// A user with rights in one namespace may get it, but not watch for it.
const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Absent,
    Terminating,
    /// This user may not read it.
    Unknown,
}

/// What must happen before the Instance can be written.
pub enum Preparation {
    Nothing,
    Create(Value),
    Wait,
}

pub fn target(namespace: &str) -> Target {
    Target::core("Namespace", "", namespace)
}

pub async fn presence(connection: &Connection) -> Result<Presence> {
    Ok(match objects::get(connection, &target(&connection.namespace)).await {
        Ok(None) => Presence::Absent,
        Ok(Some(found)) if found["status"]["phase"] == "Terminating" => Presence::Terminating,
        Ok(Some(_)) => Presence::Present,
        Err(error) if error.is_forbidden() => Presence::Unknown,
        Err(error) => return Err(error.into()),
    })
}

/// Tells whether it was this call that made it.
pub async fn create(connection: &Connection, manifest: &Value) -> Result<bool> {
    match objects::create(connection, &target(&connection.namespace), manifest, false).await {
        Ok(_) => Ok(true),
        Err(error) if error.is_conflict() => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether this user may read the namespace's Instances.
pub async fn may_read(connection: &Connection) -> bool {
    let listed = kadenz_cluster::instances::list(connection, Some(&connection.namespace)).await;
    !listed.is_err_and(|error| error.is_forbidden())
}

/// Returns once the namespace can be used. Rights in it come with it, so forbidden means not yet.
pub async fn wait(connection: &Connection) -> Result {
    while matches!(presence(connection).await?, Presence::Absent | Presence::Terminating)
        || !may_read(connection).await
    {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

impl Change {
    pub(super) fn preparation(
        &self,
        presence: Presence,
        proposal: &Proposal,
        report: &Report,
    ) -> Result<Preparation> {
        preparation(presence, self.namespace, self.is(Verb::Install), proposal, report)
    }
}

/// Only an install refuses to create a namespace that exists, as KUDO's does.
pub fn preparation(
    presence: Presence,
    policy: NamespacePolicy,
    is_install: bool,
    proposal: &Proposal,
    report: &Report,
) -> Result<Preparation> {
    let name = proposal.root.namespace_name();
    let id: ObjectId = target(name).id;
    let is_declared = report.changes.iter().any(|change| change.target.id == id);

    match (presence, policy) {
        (Presence::Present, NamespacePolicy::Create) if is_install => {
            Err(Refusal::NamespaceExists(name.into()).into())
        }
        (Presence::Present, _) => Ok(Preparation::Nothing),
        (_, NamespacePolicy::Wait) => Ok(Preparation::Wait),
        (Presence::Terminating, _) => Err(Refusal::NamespaceTerminating(name.into()).into()),
        (_, NamespacePolicy::Create) => Ok(Preparation::Create(manifest(proposal)?)),
        (Presence::Absent, _) if is_declared => {
            // With no users and not standalone, it is the Instance's own to join and to purge.
            let mut bare = named(json!({}), name);
            object::set_annotation(
                &mut bare,
                annotation::USERS,
                &Sharing::default().to_annotation(),
            );
            Ok(Preparation::Create(bare))
        }
        (Presence::Absent, _) => Err(Refusal::NoSuchNamespace(name.into()).into()),
        (Presence::Unknown, _) => Ok(Preparation::Nothing),
    }
}

fn named(mut namespace: Value, name: &str) -> Value {
    if !namespace["metadata"].is_object() {
        namespace["metadata"] = json!({});
    }
    (namespace["apiVersion"], namespace["kind"]) = ("v1".into(), "Namespace".into());
    namespace["metadata"]["name"] = name.into();
    namespace
}

/// The Namespace that [`NamespacePolicy::Create`] makes.
fn manifest(proposal: &Proposal) -> Result<Value> {
    let mut namespace = json!({});
    let package = proposal.graph.as_ref().map(|graph| graph.root());
    if let Some(package) = package.filter(|it| !it.operator.namespace_manifest.is_empty()) {
        let template = &package.operator.namespace_manifest;
        let placed = |problem: Problem| problem.in_file(package.template_file(template));
        let missing = || placed(Problem::new("the namespace manifest is missing"));
        let text = package.spec.templates.get(template).ok_or_else(missing)?;
        let output = kadenz_render::render(template, text, &context(proposal, &package.spec));
        namespace = match &yaml::objects(&output.map_err(placed)?.text).map_err(placed)?[..] {
            [(_, only)] if only["kind"] == "Namespace" => only.clone(),
            _ => return Err(placed(Problem::new("it must be exactly one Namespace")).into()),
        };
    }

    let mut namespace = named(namespace, proposal.root.namespace_name());
    object::set_annotation(&mut namespace, "created-by", "kudo-cli");
    Ok(namespace)
}

fn context(proposal: &Proposal, package: &kadenz_api::OperatorVersionSpec) -> Context {
    let root = &proposal.root;
    Context::new(root.name(), root.namespace_name(), package, |parameter| {
        let secret = proposal.secret.as_ref().and_then(|(_, values)| values.get(&parameter.name));
        root.spec.parameters.get(&parameter.name).or(secret).map(String::as_str)
    })
}
