//! An Instance as a change would write it, with what its spec needs.

use std::sync::Arc;

use kadenz_api::names::{annotation, label};
use kadenz_api::{Dialect, Instance, InstanceSpec, OperatorVersionSpec, Request, SourceRevision};
use kadenz_cluster::publish::Publication;
use kadenz_object::PublishedVersion;
use kadenz_package::Graph;
use serde_json::{Map, Value};

use super::given;
use super::next_request::{self, RequestFlags};
use super::request::{Overrides, Verb};
use super::settings::Settings;
use super::snapshot::Snapshot;
use super::spec::{self, SpecBuilder};
use super::values::ValueChanges;
use crate::Result;
use crate::origins::Origins;
use crate::values_secret::Values;

#[derive(Default)]
pub struct Proposal {
    /// With the live metadata and status, if it exists.
    pub root: Instance,
    pub live: Option<Instance>,
    pub graph: Option<Graph>,
    pub publication: Option<Publication>,
    /// A new values Secret.
    pub secret: Option<(String, Values)>,
    /// The secret values that the live spec has.
    pub held: Values,
    /// Whether the root's package is a chart.
    pub is_chart: bool,
    /// For a rollback: the revision that it restores.
    pub restores: u32,
    /// The values that stay in force although they are not given.
    pub not_given: Vec<String>,
    /// A Stack asks for it, and no user.
    pub is_of_stack: bool,
    /// The live tree.
    pub before: Snapshot,
}

/// The secret values that an Instance has in the cluster.
#[derive(Default)]
pub struct StoredValues {
    /// Those of its values Secret.
    pub held: Option<Values>,
    /// Those of a Helm release that it took over, or is about to.
    pub of_helm_release: Option<Values>,
}

impl Proposal {
    /// The Instance as it is.
    pub fn of(live: Instance) -> Self {
        Self { root: live.clone(), live: Some(live), ..Self::default() }
    }

    /// An Instance that does not exist, with an empty spec.
    pub fn fresh(namespace: &str, name: &str) -> Self {
        let mut root = Instance::new(name, InstanceSpec::default());
        root.metadata.namespace = Some(namespace.into());
        Self { root, ..Self::default() }
    }

    /// The Instance as it is, asked to put drift right.
    pub fn repairing(live: &Instance) -> Self {
        let mut proposal = Self::of(live.clone());
        proposal.ask(next_request::repair(&live.spec.request, Overrides::default()));
        proposal.count_generation();
        proposal
    }

    /// A first install into a cluster that holds nothing, for which none is needed.
    pub async fn offline(
        namespace: &str,
        name: &str,
        graph: &Graph,
        values: &ValueChanges,
        settings: &Settings,
    ) -> Result<Self> {
        let publication = kadenz_driver::publication(None, namespace, graph).await?;
        let package = publication.root().spec.clone();
        let (graph, publication) = (Some(graph.clone()), Some(publication));

        let mut proposal = Self { graph, publication, ..Self::fresh(namespace, name) };
        proposal.configure(Verb::Install, &package, values, StoredValues::default())?;
        settings.apply_to(&mut proposal.root);
        proposal.count_generation();
        Ok(proposal)
    }

    /// Sets the package and the values. Tells whether the Instance moves to another
    /// OperatorVersion.
    pub fn configure(
        &mut self,
        verb: Verb,
        package: &OperatorVersionSpec,
        values: &ValueChanges,
        stored: StoredValues,
    ) -> Result<bool> {
        let secrets = stored.held.clone().unwrap_or_default();
        let mut builder = SpecBuilder { spec: self.root.spec.clone(), secrets };

        let version = self.publication.as_ref().map(Publication::root);
        let version = version.filter(|it| self.root.version_key() != (&it.namespace, &it.name));
        let is_moving = version.is_some();
        if let Some(version) = version {
            builder.set_version(&version.name, package);
        }

        if verb == Verb::Install {
            builder.clear_values();
        }
        match stored.of_helm_release.filter(|_| package.is_chart()) {
            Some(kept) => builder.set_values_over(kept, values, package)?,
            None => builder.set_values(values, package)?,
        }
        self.not_given = given::not_given(&builder, package, values);
        let origins = given::origins(&builder, package, values, &Origins::of(&self.root));
        self.annotate(annotation::ORIGINS, origins.to_annotation());
        self.adopt(builder, stored.held);
        self.is_chart = package.is_chart();

        let labels = self.root.metadata.labels.get_or_insert_default();
        if self.live.is_none() {
            labels.insert(label::OPERATOR.into(), package.operator.name.clone());
        }
        Ok(is_moving)
    }

    /// Takes the builder's spec. `held` is what the present values Secret holds.
    pub fn adopt(&mut self, mut builder: SpecBuilder, held: Option<Values>) {
        let name = builder.place_secrets(self.root.name(), held.as_ref(), &fresh_id());
        self.secret = name.map(|name| (name, builder.secrets));
        self.root.spec = builder.spec;
        self.held = held.unwrap_or_default();
    }

    /// The source goes with the request, so that no crash can part it from the spec.
    pub fn mark_as_of_stack(&mut self, source: &SourceRevision) {
        self.is_of_stack = true;
        self.annotate(annotation::STACK, Some("true".into()));
        if self.changes_spec() {
            self.root.spec.request.source = Some(source.clone());
        }
    }

    /// `None` removes it.
    pub fn annotate(&mut self, key: &str, text: Option<String>) {
        let annotations = &mut self.root.metadata.annotations;
        match text {
            Some(text) => drop(annotations.get_or_insert_default().insert(key.into(), text)),
            None => annotations.iter_mut().for_each(|it| drop(it.remove(key))),
        }
    }

    /// A merge patch of the annotations of an Instance that exists. Without an environment, where
    /// values came from is noted only with a change.
    pub fn new_annotations(&self) -> Map<String, Value> {
        let is_due = self.changes_spec() || self.graph.iter().any(|it| it.environment.is_some());
        let keys = [annotation::ENVIRONMENT, annotation::STACK]
            .into_iter()
            .chain(is_due.then_some(annotation::ORIGINS));
        let differs =
            |key: &&str| self.live.iter().any(|it| it.annotation(key) != self.root.annotation(key));
        keys.filter(differs).map(|key| (key.into(), self.root.annotation(key).into())).collect()
    }

    pub fn ask(&mut self, request: Request) {
        self.root.spec.request = request;
        self.root.spec.request.id = fresh_id();
    }

    /// Sends the request that goes with the spec, if it needs one.
    pub fn ask_if_needed(&mut self, flags: RequestFlags) {
        let request = match &self.live {
            Some(live) if !self.changes_spec() => {
                flags.with_same_spec(live, self.before.has_stalled())
            }
            _ => Some(flags.with_new_spec()),
        };
        if let Some(request) = request {
            self.ask(request);
        }
    }

    /// Does what the server would on a write.
    pub fn count_generation(&mut self) {
        if self.live.as_ref().is_none_or(|live| live.spec != self.root.spec) {
            let last = self.live.as_ref().and_then(|live| live.metadata.generation);
            self.root.metadata.generation = Some(last.unwrap_or(0) + 1);
        }
    }

    /// Whether it asks for something else than the live Instance does, requests aside.
    pub fn changes_spec(&self) -> bool {
        self.changes_content() || self.live.iter().any(|it| it.spec.scope != self.root.spec.scope)
    }

    /// The same, apart from the parts that it is limited to.
    pub fn changes_content(&self) -> bool {
        self.live.as_ref().is_none_or(|live| !spec::same(&live.spec, &self.root.spec))
    }

    /// Whether only the content of a folder is new, which is a change only if an object changes.
    pub fn is_new_content_only(&self) -> bool {
        let (Some(live), Some(graph)) = (&self.live, &self.graph) else { return false };
        let mut wanted = self.root.spec.clone();
        wanted.operator_version = live.spec.operator_version.clone();
        let is_folder = graph.root().spec.dialect == Dialect::Plain && !self.is_chart;
        is_folder && spec::same(&live.spec, &wanted)
    }

    /// The shard label to set on an Instance that exists; `Some(None)` removes it.
    pub fn new_shard(&self) -> Option<Option<&str>> {
        let wanted = shard(&self.root);
        (shard(self.live.as_ref()?) != wanted).then_some(wanted)
    }

    /// The OperatorVersions of the new package; none if the package stays.
    pub fn versions(&self) -> Vec<Arc<PublishedVersion>> {
        self.publication.as_ref().map(Publication::versions).unwrap_or_default()
    }
}

pub fn shard(instance: &Instance) -> Option<&str> {
    instance.metadata.labels.as_ref()?.get(label::SHARD).map(String::as_str)
}

/// A text that no other request or Secret has had.
pub fn fresh_id() -> String {
    uuid::Uuid::new_v4().simple().to_string().chars().take(12).collect()
}
