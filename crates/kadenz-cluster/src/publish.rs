//! Putting packages into a namespace, as Operators and OperatorVersions.
//!
//! [`Publication::plan`] only reads, and chooses the names. What is there already is not written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use kadenz_api::{ObjectReference, OperatorSpec, OperatorVersionSpec, task_kind};
use kadenz_object::{PublishedVersion, Target};
use serde::Deserialize;
use serde_json::Value;

use crate::collectable::{is_collectable, set_collectable};
use crate::connect::Connection;
use crate::{Error, PublishError, Result, objects, side_by_side, versions};

/// A package to publish.
#[derive(Clone, Debug, Default)]
pub struct Unpublished {
    /// What its parents' `resolved` fields call it.
    pub name: String,
    pub operator: OperatorSpec,
    pub spec: OperatorVersionSpec,
    pub files: Arc<BTreeMap<String, Vec<u8>>>,
    /// It was found in the namespace under `name`, and is only read.
    pub published: bool,
}

/// The OperatorVersions of some packages in one namespace.
#[derive(Clone, Debug)]
pub struct Publication {
    entries: Vec<Entry>,
    root: Arc<PublishedVersion>,
}

#[derive(Clone, Debug)]
struct Entry {
    version: Arc<PublishedVersion>,
    operator: OperatorSpec,
    presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Presence {
    Absent,
    /// The OperatorVersion is there, and its content is not.
    WithoutContent,
    Collectable,
    Kept,
}

/// The OperatorVersions that hold names, and whether each may be collected.
type Occupied = HashMap<String, (OperatorVersionSpec, Presence)>;

impl Publication {
    /// `packages` come children first and the root last. Without a connection, the namespace is empty.
    pub async fn plan(
        connection: Option<&Connection>,
        namespace: &str,
        mut packages: Vec<Unpublished>,
    ) -> Result<Self> {
        let mut occupied = Occupied::new();
        if let Some(connection) = connection {
            for package in packages.iter_mut().filter(|package| package.published) {
                let gone = || PublishError::Gone(package.name.clone());
                let version =
                    versions::read(connection, namespace, &package.name).await?.ok_or_else(gone)?;
                (package.spec, package.files) = (version.spec, version.files);
            }

            let fresh = packages.iter().filter(|package| !package.published);
            let found =
                side_by_side(fresh.map(|package| occupants(connection, namespace, package)))
                    .await?;
            occupied.extend(found.into_iter().flatten());
        }
        Self::arrange(namespace, packages, occupied)
    }

    fn arrange(
        namespace: &str,
        packages: Vec<Unpublished>,
        mut occupied: Occupied,
    ) -> Result<Self> {
        let mut renamed = HashMap::new();
        let mut entries = Vec::new();
        for Unpublished { name: called, operator, spec, files, published } in packages {
            let mut version =
                PublishedVersion { namespace: namespace.into(), name: called.clone(), spec, files };
            let mut presence = Presence::Kept;
            if !published {
                rename_children(&mut version.spec, &renamed);
                presence = place(&mut version, &mut occupied)?;
            }
            renamed.insert(called, version.name.clone());
            entries.push(Entry { version: Arc::new(version), operator, presence });
        }

        let root = entries.last().ok_or(PublishError::NoPackage)?;
        Ok(Self { root: Arc::clone(&root.version), entries })
    }

    /// Under their final names, children first and the root last.
    pub fn versions(&self) -> Vec<Arc<PublishedVersion>> {
        self.entries.iter().map(|entry| Arc::clone(&entry.version)).collect()
    }

    pub fn root(&self) -> &Arc<PublishedVersion> {
        &self.root
    }

    /// Whether everything was there when the publication was planned.
    pub fn is_published(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| matches!(entry.presence, Presence::Collectable | Presence::Kept))
    }

    /// Writes what is missing, the root last. Unless `collect`, it stays when nothing refers to it.
    pub async fn write(&self, connection: &Connection, collect: bool) -> Result<()> {
        let entries: Vec<_> = self.entries.iter().map(|entry| (entry, entry.presence)).collect();
        write(connection, &entries, collect).await
    }

    /// Puts back what a collection took before an Instance came to refer to it.
    pub async fn verify(&self, connection: &Connection) -> Result<()> {
        let checks = self.entries.iter().map(|entry| async move {
            let version = &entry.version;
            let target = versions::target(&version.namespace, &version.name);
            let (live, has_content) = tokio::try_join!(
                objects::get_metadata(connection, &target),
                has_content(connection, &version.namespace, &version.spec),
            )?;
            Ok((entry, live.map_or(Presence::Absent, |live| presence_of(&live, has_content))))
        });
        write(connection, &side_by_side(checks).await?, true).await
    }
}

async fn write(
    connection: &Connection,
    entries: &[(&Entry, Presence)],
    collect: bool,
) -> Result<()> {
    // After a crash, a version that exists is taken to be whole, and so are its children.
    let absent = entries.iter().filter(|(_, presence)| *presence == Presence::Absent);
    side_by_side(absent.map(|(entry, _)| entry.write_operator(connection, collect))).await?;
    let Some(((root, presence), children)) = entries.split_last() else { return Ok(()) };
    side_by_side(children.iter().map(|(entry, it)| entry.write(connection, *it, collect))).await?;
    root.write(connection, *presence, collect).await
}

impl Entry {
    async fn write_operator(&self, connection: &Connection, collect: bool) -> Result<()> {
        let Self { version, operator, .. } = self;
        let target = versions::operator_target(&version.namespace, &version.spec.operator.name);
        let written = versions::write_operator(connection, &target, operator, collect).await;
        written.map_err(|error| self.blame(error))
    }

    async fn write(
        &self,
        connection: &Connection,
        presence: Presence,
        collect: bool,
    ) -> Result<()> {
        let target = versions::target(&self.version.namespace, &self.version.name);
        let written = match presence {
            Presence::Absent => versions::write(connection, &self.version, collect).await,
            Presence::WithoutContent => versions::write_content(connection, &self.version).await,
            Presence::Collectable if !collect => {
                set_collectable(connection, &target, false).await.map(drop)
            }
            Presence::Collectable | Presence::Kept => Ok(()),
        };
        written.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format!("cannot publish {}", self.version.name))
    }
}

/// What holds the package's names. The second counts only if the first does not hold the package.
async fn occupants(
    connection: &Connection,
    namespace: &str,
    package: &Unpublished,
) -> Result<Occupied> {
    let names = candidates(&package.spec);
    let targets: Vec<_> = names.iter().map(|name| versions::target(namespace, name)).collect();
    let found = side_by_side(targets.iter().map(|it| objects::get(connection, it))).await?;

    let mut occupied = Occupied::new();
    for (name, version) in names.into_iter().zip(found) {
        let Some(version) = version else { continue };

        // An unreadable one holds its name like any other content.
        let spec = versions::spec_of(&version).unwrap_or_default();
        let is_same = !spec.digest.is_empty() && spec.digest == package.spec.digest;
        let presence = presence_of(&version, has_content(connection, namespace, &spec).await?);
        occupied.insert(name, (spec, presence));
        if is_same {
            break;
        }
    }
    Ok(occupied)
}

async fn has_content(
    connection: &Connection,
    namespace: &str,
    spec: &OperatorVersionSpec,
) -> Result<bool> {
    let content = Target::core("Secret", namespace, &spec.content);
    Ok(spec.content.is_empty() || objects::get_metadata(connection, &content).await?.is_some())
}

fn presence_of(version: &Value, has_content: bool) -> Presence {
    match has_content {
        false => Presence::WithoutContent,
        true if is_collectable(version) => Presence::Collectable,
        true => Presence::Kept,
    }
}

/// A version without a digest has only its plain name.
fn candidates(spec: &OperatorVersionSpec) -> Vec<String> {
    PublishedVersion::names(spec)
        .into_iter()
        .take(if spec.digest.is_empty() { 1 } else { 2 })
        .collect()
}

/// Names a version: as what already holds its content, or else with the first name that is free.
fn place(version: &mut PublishedVersion, occupied: &mut Occupied) -> Result<Presence> {
    let names = candidates(&version.spec);
    for name in &names {
        if let Some((live, presence)) = occupied.get(name).filter(|(live, _)| holds(live, version))
        {
            let templates = std::mem::take(&mut version.spec.templates);
            version.spec = live.clone();
            version.spec.templates = templates;
            version.name.clone_from(name);
            return Ok(*presence);
        }
    }

    let Some(free) = names.iter().find(|name| !occupied.contains_key(*name)) else {
        let taken = PublishError::NamesTaken { namespace: version.namespace.clone(), names };
        return Err(Error::from(taken).hint("give the package another version"));
    };

    version.name.clone_from(free);
    version.spec.content = versions::content_name(version);
    occupied.insert(free.clone(), (version.spec.clone(), Presence::Absent));
    Ok(Presence::Absent)
}

/// Whether a live version is this one: by its digest, or if KUDO or a user made it, by content.
fn holds(live: &OperatorVersionSpec, version: &PublishedVersion) -> bool {
    if !live.digest.is_empty() {
        return live.digest == version.spec.digest;
    }
    version.files.is_empty()
        && live.child_versions().eq(version.spec.child_versions())
        && normalized(live) == normalized(&version.spec)
}

/// A spec without what only tells who published it.
fn normalized(spec: &OperatorVersionSpec) -> OperatorVersionSpec {
    let mut spec = spec.clone();
    spec.operator = ObjectReference::named(spec.operator.name);
    (spec.digest, spec.format_revision) = Default::default();
    spec.tasks.iter_mut().for_each(|task| task.spec.resolved.clear());
    spec.dependencies.iter_mut().for_each(|dependency| dependency.resolved.clear());
    for parameter in &mut spec.parameters {
        parameter.required = Some(parameter.is_required());
        parameter.immutable = Some(parameter.is_immutable());
        parameter.value_type = Some(parameter.kind());
    }
    spec
}

fn rename_children(spec: &mut OperatorVersionSpec, renamed: &HashMap<String, String>) {
    let rename = |called: String, resolved: &mut String| {
        if let Some(name) = renamed.get(&called).filter(|name| **name != called) {
            resolved.clone_from(name);
        }
    };
    for dependency in &mut spec.dependencies {
        rename(dependency.version_name(), &mut dependency.resolved);
    }
    for task in spec.tasks.iter_mut().filter(|task| task.kind == task_kind::KUDO_OPERATOR) {
        rename(task.spec.version_name(), &mut task.spec.resolved);
    }
}

/// Publishes an OperatorVersion and its descendants in the namespace `to`.
pub async fn copy(
    connection: &Connection,
    namespace: &str,
    name: &str,
    to: &str,
) -> Result<Publication> {
    enum Visit {
        Enter(String),
        Leave(Box<Unpublished>),
    }

    let (mut packages, mut seen) = (Vec::new(), HashSet::new());
    let mut visits = vec![Visit::Enter(name.into())];
    while let Some(visit) = visits.pop() {
        match visit {
            Visit::Leave(package) => packages.push(*package),
            Visit::Enter(name) if seen.insert(name.clone()) => {
                let package = read_package(connection, namespace, name).await?;
                let children: Vec<_> = package.spec.child_versions().map(Visit::Enter).collect();
                visits.push(Visit::Leave(Box::new(package)));
                visits.extend(children);
            }
            Visit::Enter(_) => {}
        }
    }

    let publication = Publication::plan(Some(connection), to, packages).await?;
    publication.write(connection, true).await?;
    Ok(publication)
}

async fn read_package(
    connection: &Connection,
    namespace: &str,
    name: String,
) -> Result<Unpublished> {
    let missing = || PublishError::Missing(format!("{namespace}/{name}"));
    let PublishedVersion { spec, files, .. } =
        versions::read(connection, namespace, &name).await?.ok_or_else(missing)?;
    let operator =
        objects::get(connection, &versions::operator_target(namespace, &spec.operator.name))
            .await?;
    let operator = operator.and_then(|operator| OperatorSpec::deserialize(&operator["spec"]).ok());
    Ok(Unpublished { name, operator: operator.unwrap_or_default(), spec, files, published: false })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn package(name: &str, digest: &str, child: Option<&str>) -> Unpublished {
        let dependencies: Vec<_> =
            child.iter().map(|child| json!({"name": "c", "resolved": child})).collect();
        let spec = json!({
            "operator": {"name": name}, "version": "1.0.0", "digest": digest,
            "dependencies": dependencies, "parameters": [{"name": "A"}],
        });
        Unpublished {
            name: format!("{name}-1.0.0"),
            spec: serde_json::from_value(spec).unwrap(),
            ..Unpublished::default()
        }
    }

    fn arrange(live: &[(&str, Unpublished)]) -> Publication {
        let packages = vec![package("db", "d1", None), package("shop", "s1", Some("db-1.0.0"))];
        let occupied =
            live.iter().map(|(name, it)| ((*name).into(), (it.spec.clone(), Presence::Kept)));
        Publication::arrange("n", packages, occupied.collect()).unwrap()
    }

    fn child_of(publication: &Publication) -> String {
        publication.root().spec.child_versions().next().unwrap()
    }

    #[test]
    fn a_name_that_holds_other_content_gets_a_suffix_which_the_parent_follows() {
        assert_eq!(child_of(&arrange(&[])), "db-1.0.0");
        assert_eq!(
            child_of(&arrange(&[("db-1.0.0", package("db", "other", None))])),
            "db-1.0.0-d1"
        );
    }

    #[test]
    fn what_is_published_is_reused_even_when_the_plain_name_has_come_free() {
        let publication = arrange(&[
            ("db-1.0.0-d1", package("db", "d1", None)),
            ("shop-1.0.0", package("shop", "s1", Some("db-1.0.0-d1"))),
        ]);
        assert!(publication.is_published());
        assert_eq!(child_of(&publication), "db-1.0.0-d1");
    }

    #[test]
    fn kudos_version_is_reused_only_if_its_content_is_equal() {
        let mut kudos = package("db", "", None);
        kudos.spec.operator.kind = "Operator".into();
        kudos.spec.parameters[0].immutable = Some(false);
        assert_eq!(child_of(&arrange(&[("db-1.0.0", kudos.clone())])), "db-1.0.0");
        kudos.spec.templates.insert("a.yaml".into(), "a".into());
        assert_eq!(child_of(&arrange(&[("db-1.0.0", kudos)])), "db-1.0.0-d1");
    }
}
