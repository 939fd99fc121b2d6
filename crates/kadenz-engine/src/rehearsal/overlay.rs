//! The world as a rehearsal's writes would have left it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::{Instance, ObjectId};
use kadenz_object::guard::Contents;
use kadenz_object::redact::Redactor;
use kadenz_object::{
    self as object, Compact, Kind, Observed, PublishedVersion, Target, builtin, convert, is_config,
    is_crd, size,
};
use serde_json::{Value, json};

use super::report::Depth;
use crate::action_id::ActionId;
use crate::render::{Assumed, RenderJob, Renderable, Rendered};
use crate::world::{Answer, Outcome, Query, UNKNOWN, World};

/// The UID of what does not really exist.
pub(super) const REHEARSED: &str = "00000000-0000-0000-0000-000000000000";

pub(super) struct Overlay {
    pub depth: Depth,
    root: ObjectId,
    /// `None` is deleted.
    pub instances: BTreeMap<ObjectId, Option<Arc<Instance>>>,
    pub objects: BTreeMap<ObjectId, Option<Arc<Observed>>>,
    pub versions: BTreeMap<(String, String), Arc<PublishedVersion>>,
    /// OperatorVersions that would be copied, by their new namespace and name: where they come from.
    pub copies: RefCell<BTreeMap<(String, String), (String, String)>>,
    /// By kind and name: objects with generated values that no real run has made.
    pub invented: RefCell<BTreeSet<(String, String)>>,
    pub redactor: RefCell<Redactor>,
    pub charts_to_come: RefCell<Vec<Arc<RenderJob>>>,
    /// What is said of a cluster that is not there. Its kinds come from `objects`.
    pub assumed: Assumed,
    renders: RefCell<HashMap<Arc<RenderJob>, Answer>>,
    /// The memory that they take.
    rendered_bytes: Cell<usize>,
}

impl Overlay {
    pub fn new(depth: Depth, root: ObjectId) -> Self {
        let (instances, objects, versions, copies, invented, redactor, assumed, renders) =
            Default::default();
        Self {
            depth,
            root,
            instances,
            objects,
            versions,
            copies,
            invented,
            redactor,
            charts_to_come: RefCell::default(),
            assumed,
            renders,
            rendered_bytes: Cell::new(0),
        }
    }

    /// Whether the rehearsal has written this Instance, with a chart that is being published.
    pub fn is_chart(&self, id: &ObjectId) -> bool {
        let Some(Some(instance)) = self.instances.get(id) else { return false };
        let (namespace, name) = instance.version_key();
        self.versions.get(&(namespace.into(), name.into())).is_some_and(|it| it.spec.is_chart())
    }

    /// A rehearsal holds the objects of all parts at once.
    fn within_limit(&self, answer: Answer) -> Answer {
        let Answer::Rendered(Ok(rendered)) = &answer else { return answer };
        let measure = if self.depth == Depth::Check { Compact::size } else { Compact::whole_size };
        self.rendered_bytes.update(|bytes| bytes + rendered.size(measure));
        self.refusal().unwrap_or(answer)
    }

    /// The answer to every render, once the limit has been passed.
    fn refusal(&self) -> Option<Answer> {
        size::check_tree(self.rendered_bytes.get()).err().map(|it| Answer::Rendered(Err(it)))
    }

    pub fn store_values(&mut self, namespace: &str, name: &str, values: &BTreeMap<String, String>) {
        let data: BTreeMap<_, _> =
            values.iter().map(|(key, text)| (key, STANDARD.encode(text))).collect();
        let metadata = json!({"namespace": namespace, "name": name, "uid": REHEARSED});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        self.redactor.get_mut().add_object(&secret);
        self.objects.insert(object::id_of(&secret), Some(Arc::new(Observed::whole(secret))));
    }
}

/// The overlay over the real world, for one round.
pub(super) struct View<'a> {
    overlay: &'a Overlay,
    world: &'a dyn World,
    outcomes: &'a HashMap<ActionId, Outcome>,
    missing: RefCell<Vec<Query>>,
}

impl<'a> View<'a> {
    pub fn new(
        overlay: &'a Overlay,
        world: &'a dyn World,
        outcomes: &'a HashMap<ActionId, Outcome>,
    ) -> Self {
        Self { overlay, world, outcomes, missing: RefCell::default() }
    }

    /// What the real world was asked and did not know.
    pub fn missing(&self) -> Vec<Query> {
        let mut seen = std::collections::HashSet::new();
        self.missing.take().into_iter().filter(|query| seen.insert(query.clone())).collect()
    }

    fn real(&self, query: &Query) -> Option<Answer> {
        let answer = self.world.answer(query);
        if answer.is_none() {
            self.missing.borrow_mut().push(query.clone());
        }
        answer
    }

    /// An Instance with its whole inventory; `None` if that is not yet known.
    pub fn instance(&self, id: &ObjectId) -> Option<Option<Arc<Instance>>> {
        let query =
            Query::Instance { namespace: id.namespace.clone(), name: id.name.clone(), sure: true };
        let Answer::Instance(Some(mut instance)) = self.answer(&query)? else { return Some(None) };
        let spilled = instance
            .status
            .as_ref()
            .filter(|it| it.inventory.is_empty() && !it.inventory_secret.is_empty());
        if let Some(secret) = spilled.map(|status| status.inventory_secret.clone())
            && let Answer::Inventory(entries) =
                self.real(&Query::Inventory { namespace: id.namespace.clone(), secret })?
            && let Some(status) = &mut Arc::make_mut(&mut instance).status
        {
            (status.inventory, status.inventory_secret) = (entries.to_vec(), String::new());
        }
        Some(Some(instance))
    }

    /// Those of `listed` that the rehearsal has not deleted.
    fn surviving(&self, listed: &[Value]) -> Vec<Value> {
        let is_gone = |id| {
            matches!(self.overlay.objects.get(&id), Some(None))
                || matches!(self.overlay.instances.get(&id), Some(None))
        };
        listed.iter().filter(|it| !is_gone(object::id_of(it))).cloned().collect()
    }

    fn version(&self, query: &Query, namespace: &str, name: &str) -> Option<Answer> {
        let key = (namespace.to_owned(), name.to_owned());
        let original = self.overlay.copies.borrow().get(&key).cloned();
        if let Some((from, name)) = original {
            let answer = self.answer(&Query::OperatorVersion { namespace: from.clone(), name })?;
            let Answer::OperatorVersion(Some(version)) = answer else { return Some(answer) };
            let children = version
                .spec
                .child_versions()
                .map(|it| ((key.0.clone(), it.clone()), (from.clone(), it)));
            self.overlay.copies.borrow_mut().extend(children);
            return Some(Answer::OperatorVersion(Some(Arc::new(PublishedVersion {
                namespace: key.0,
                name: key.1,
                ..PublishedVersion::clone(&version)
            }))));
        }

        let answer = match self.overlay.versions.get(&key) {
            None if self.overlay.depth != Depth::Offline => self.real(query)?,
            found => Answer::OperatorVersion(found.cloned()),
        };
        if let Answer::OperatorVersion(Some(version)) = &answer {
            version
                .encrypted_texts()
                .iter()
                .for_each(|it| self.overlay.redactor.borrow_mut().add(it));
        }
        Some(answer)
    }

    fn kind(&self, query: &Query, api_version: &str, kind: &str) -> Option<Answer> {
        let (group, _) = object::split_api_version(api_version);
        let served = |namespaced| {
            Some(Kind { api_version: api_version.into(), kind: kind.into(), namespaced })
        };
        if !builtin::is_builtin(group) {
            let crds = self.overlay.objects.iter().filter(|(id, _)| is_crd(id));
            let mut specs = crds.filter_map(|(_, crd)| Some(&crd.as_ref()?.value["spec"]));
            if let Some(spec) =
                specs.find(|spec| spec["group"] == group && spec["names"]["kind"] == kind)
            {
                return Some(Answer::Kind(served(spec["scope"] != "Cluster")));
            }
        }
        match self.overlay.depth {
            Depth::Preview => self.real(query),
            _ if convert::is_dropped(api_version, kind) => Some(Answer::Kind(None)),
            _ => Some(Answer::Kind(served(builtin::is_namespaced(group, kind)))),
        }
    }

    fn object(&self, query: &Query, target: &Target) -> Option<Answer> {
        let is_content = matches!(query, Query::Content(_));
        let looks = match self.overlay.depth {
            Depth::Offline => false,
            Depth::Check => is_content && is_config(&target.id),
            Depth::Preview => true,
        };
        let answer = match self.overlay.objects.get(&target.id) {
            // What the server and others add to it, such as its status, would still be there.
            Some(Some(ours)) if is_content && looks && ours.uid() != REHEARSED => {
                match self.real(query)? {
                    Answer::Object(Some(live)) => {
                        let mut value = live.value.clone();
                        json_patch::merge(&mut value, &ours.value);
                        Answer::Object(Some(Arc::new(Observed { value, ..Observed::clone(ours) })))
                    }
                    _ => Answer::Object(Some(ours.clone())),
                }
            }
            Some(ours) => Answer::Object(ours.clone()),
            None if looks => self.real(query)?,
            None => Answer::Object(None),
        };
        if let Answer::Object(Some(live)) = &answer {
            self.overlay.redactor.borrow_mut().add_object(&live.value);
        }
        Some(answer)
    }

    fn render(&self, query: &Query, job: &Arc<RenderJob>) -> Option<Answer> {
        if let Some(answer) = self.overlay.renders.borrow().get(job) {
            return Some(answer.clone());
        }
        if let Some(refusal) = self.overlay.refusal() {
            return Some(refusal);
        }
        let is_root = job.instance() == self.overlay.root;
        let answer = match (&job.source, self.overlay.depth) {
            // A child's chart may look for what its dependencies have yet to make.
            (Renderable::Chart(input), Depth::Check) if !is_root => {
                if !input.values.to_string().contains(UNKNOWN) {
                    self.overlay.charts_to_come.borrow_mut().push(job.clone());
                }
                Answer::Rendered(Ok(Arc::new(Rendered::default())))
            }
            (Renderable::Chart(_), _) => {
                let objects = self.overlay.objects.values().flatten();
                let kinds = objects.flat_map(|object| Kind::defined_by(&object.value)).collect();
                let assumed = Assumed { kinds, ..self.overlay.assumed.clone() };
                self.real(&Query::Render(Arc::new(job.assuming(assumed))))?
            }
            (_, depth) => match job.run() {
                // A real run may have kept one.
                Ok(rendered) if !rendered.repeatable && depth != Depth::Offline => {
                    self.real(query)?
                }
                result => Answer::Rendered(result.map(Arc::new)),
            },
        };
        if let (Answer::Rendered(Ok(rendered)), Renderable::Template(_)) = (&answer, &job.source)
            && rendered.is_invented()
        {
            let ids = rendered.objects.iter().map(object::id_of);
            self.overlay.invented.borrow_mut().extend(ids.map(|id| (id.kind, id.name)));
        }
        let answer = self.overlay.within_limit(answer);
        self.overlay.renders.borrow_mut().insert(job.clone(), answer.clone());
        Some(answer)
    }
}

impl World for View<'_> {
    fn answer(&self, query: &Query) -> Option<Answer> {
        let depth = self.overlay.depth;
        match query {
            Query::OperatorVersion { namespace, name } => self.version(query, namespace, name),
            Query::Kind { api_version, kind } => self.kind(query, api_version, kind),
            Query::Object(target) | Query::Content(target) | Query::Fresh(target) => {
                self.object(query, target)
            }
            Query::Render(job) => self.render(query, job),
            Query::Instance { namespace, name, .. } => {
                match self.overlay.instances.get(&ObjectId::instance(namespace, name)) {
                    None if depth != Depth::Offline => self.real(query),
                    found => Some(Answer::Instance(found.cloned().flatten())),
                }
            }
            Query::List { .. } if depth == Depth::Preview => Some(match self.real(query)? {
                Answer::Objects(listed) => Answer::Objects(Arc::new(self.surviving(&listed))),
                other => other,
            }),
            Query::Contents(_) if depth == Depth::Preview => Some(match self.real(query)? {
                Answer::Contents(found) => Answer::Contents(Arc::new(Contents {
                    held: self.surviving(&found.held),
                    owners: self.surviving(&found.owners),
                })),
                other => other,
            }),
            Query::Contents(_) => Some(Answer::Contents(Arc::default())),
            Query::Checkpoint { .. } | Query::Revision { .. } => self.real(query),
            Query::HelmRecords { .. } if depth != Depth::Offline => self.real(query),
            Query::List { .. } | Query::HelmRecords { .. } => Some(Answer::Objects(Arc::default())),
            Query::NamedKind(name) if depth == Depth::Offline => Some(Answer::Kind(Some(Kind {
                api_version: "v1".into(),
                kind: name.clone(),
                namespaced: true,
            }))),
            Query::Key { .. } if depth == Depth::Offline => Some(Answer::Bytes(Arc::default())),
            Query::NamedKind(_) | Query::Key { .. } | Query::Inventory { .. } => self.real(query),
            Query::StatusSchema { .. } => Some(Answer::StatusSchema(Arc::default())),
            Query::NamespaceTerminating(_) => Some(Answer::Flag(false)),
            Query::Departed(_) => Some(Answer::Object(None)),
            Query::File { .. } => {
                Some(Answer::File(Ok(Arc::new(format!("content={}\n", UNKNOWN).into_bytes()))))
            }
        }
    }

    fn outcome(&self, action: &ActionId) -> Option<Outcome> {
        self.outcomes.get(action).cloned()
    }
}
