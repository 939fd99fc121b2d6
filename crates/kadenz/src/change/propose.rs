//! Turns an edit into the Instance that would be written. It only reads.

use kadenz_api::names::label;
use kadenz_api::{
    Instance, InstanceSpec, OperatorVersion, OperatorVersionSpec, PlanExecution, Request, Sharing,
    build, plan_name,
};
use kadenz_cluster::connect::{Connection, retried};
use kadenz_cluster::publish::Publication;
use kadenz_cluster::{crds, instances, store};
use kadenz_package::Graph;
use kube::Api;
use kube::api::ListParams;

use super::actions::Snapshot;
use super::observe::{self, Site};
use super::rules::{self, Wishes};
use super::spec::{self, Draft};
use super::values::Values;
use super::{Change, Configure, Edit, Source, Verb, command, fresh_id};
use crate::failure::{self, Failure, Result};
use crate::global::Global;

/// An Instance as it would be written, with what its spec needs.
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
    pub(super) before: Snapshot,
}

impl Proposal {
    fn of(live: Instance) -> Self {
        Self { root: live.clone(), live: Some(live), ..Self::default() }
    }

    /// The Instance as it is, asked to put drift right.
    pub(super) fn repairing(live: &Instance) -> Self {
        let mut proposal = Self::of(live.clone());
        proposal.ask(rules::repair(&live.spec.request, Default::default()));
        proposal.count_generation();
        proposal
    }

    /// Does what the server would on a write.
    pub(super) fn count_generation(&mut self) {
        if self.live.as_ref().is_none_or(|live| live.spec != self.root.spec) {
            let last = self.live.as_ref().and_then(|live| live.metadata.generation);
            self.root.metadata.generation = Some(last.unwrap_or(0) + 1);
        }
    }

    /// Whether it asks for something else than the live Instance does, requests aside.
    pub fn changes_spec(&self) -> bool {
        self.live.as_ref().is_none_or(|live| !spec::same(&live.spec, &self.root.spec))
    }

    /// The shard label to set on an Instance that exists; `Some(None)` removes it.
    pub(super) fn new_shard(&self) -> Option<Option<&str>> {
        let wanted = shard(&self.root);
        (shard(self.live.as_ref()?) != wanted).then_some(wanted)
    }

    pub(super) fn ask(&mut self, request: Request) {
        self.root.spec.request = request;
        self.root.spec.request.id = fresh_id();
    }

    /// Sends the request that goes with the spec, if it needs one.
    fn wish(&mut self, wishes: Wishes) {
        let has_failure = self.before.0.iter().any(|instance| instance.stalled().is_some());
        let request = match &self.live {
            Some(live) if !self.changes_spec() => wishes.with_same_spec(live, has_failure),
            _ => Some(wishes.with_new_spec()),
        };
        request.into_iter().for_each(|request| self.ask(request));
    }

    fn adopt(&mut self, mut draft: Draft, held: Option<Values>) {
        let name = draft.place_secrets(self.root.name(), held.as_ref(), &fresh_id());
        self.secret = name.map(|name| (name, draft.secrets));
        self.root.spec = draft.spec;
        self.held = held.unwrap_or_default();
    }
}

pub(super) fn shard(instance: &Instance) -> Option<&str> {
    instance.metadata.labels.as_ref()?.get(label::SHARD).map(String::as_str)
}

impl Change {
    /// `hold_prune` is whether other clusters take the same change.
    pub async fn propose(
        &self,
        global: &Global,
        site: &Site,
        hold_prune: bool,
    ) -> Result<Proposal> {
        let connection = &site.connection;
        let before = observe::snapshot(connection, site.live.as_ref());
        let (mut proposal, before) = tokio::try_join!(self.next_spec(global, site), before)?;
        proposal.before = before;
        let is_apply = self.verb() == Some(Verb::Apply);
        let hold_prune = (is_apply || hold_prune).then_some(hold_prune);
        let wishes = Wishes { overrides: self.overrides, repair: is_apply, hold_prune };
        match &self.edit {
            Edit::Configure(_) | Edit::Resume => proposal.wish(wishes),
            Edit::Rollback { to } => {
                let revision = rules::rollback_target(&proposal.root, *to)?;
                proposal.wish(wishes);
                if proposal.changes_spec() {
                    proposal.root.spec.request.rollback_to = revision;
                }
            }
            Edit::Uninstall { flags, .. } => {
                let mut request = flags.request();
                request.id.clone_from(&proposal.root.spec.request.id);
                let has_failure = proposal.before.0.iter().any(|it| it.stalled().is_some());
                if has_failure || request != proposal.root.spec.request {
                    proposal.ask(request);
                }
            }
            Edit::Repair => {
                proposal.ask(rules::repair(&proposal.root.spec.request, self.overrides))
            }
            Edit::Cancel if proposal.before.0.iter().any(|it| rules::is_busy(it)) => {
                let mut request = proposal.root.spec.request.clone();
                (request.cancel, request.retry, request.repair) = (true, false, false);
                proposal.ask(request);
            }
            Edit::Cancel | Edit::Suspend(_) | Edit::Trigger { .. } => {}
        }
        // Only now, so that new rules do not make the edit's request that of a new spec.
        if let Some(rules) = &self.health {
            proposal.root.spec.policy.health.clone_from(rules);
        }
        if self.overrides.regenerate {
            proposal.root.spec.request.regenerate = fresh_id();
        }
        proposal.root.status = proposal.before.0.first().and_then(|whole| whole.status.clone());
        proposal.count_generation();
        Ok(proposal)
    }

    async fn next_spec(&self, global: &Global, site: &Site) -> Result<Proposal> {
        let (connection, name) = (&site.connection, &self.instance);
        if let Some(live) = &site.live {
            self.check_target(connection, live).await?;
        }
        if let Some(configure) = self.configure() {
            return configured(global, site, name, configure, self.overrides.take_over).await;
        }
        let live = site.require(name).await?;
        let mut proposal = Proposal::of(live.clone());
        match &self.edit {
            Edit::Suspend(suspend) => proposal.root.spec.suspend = *suspend,
            Edit::Uninstall { .. } => check_unused(connection, &live).await?,
            Edit::Trigger { plan } => {
                proposal.root.spec.plan_execution = execution(connection, &live, plan).await?;
            }
            Edit::Rollback { to } => {
                let revision = rules::rollback_target(&live, *to)?;
                let record =
                    kadenz_driver::read_revision(connection, live.namespace_name(), name, revision);
                let (record, held) = tokio::join!(record, held_values(connection, Some(&live)));
                let lost = || Failure::failed(format!("the Secret of revision {revision} is gone"));
                let mut draft = Draft { spec: live.spec, secrets: Values::new() };
                if draft.restore(name, record?.ok_or_else(lost)?) {
                    failure::warn(format!(
                        "parametersFrom is replaced by the values that it gave in revision {revision}"
                    ));
                }
                proposal.adopt(draft, held?);
            }
            _ => {}
        }
        Ok(proposal)
    }

    /// Refuses an Instance that is its parent's to change, or that is being removed.
    async fn check_target(&self, connection: &Connection, live: &Instance) -> Result {
        let name = live.name();
        let suits_a_child = matches!(self.edit, Edit::Trigger { .. } | Edit::Cancel | Edit::Repair);
        if !suits_a_child && let Some(root) = root_above(connection, live).await? {
            let (root, namespace) = (root.name(), root.namespace_name());
            return Err(Failure::usage(format!("{name} is a part of {root}, which manages it"))
                .hint(format!("run this on the root: --instance {root} -n {namespace}")));
        }
        let helps_it_leave = match &self.edit {
            Edit::Trigger { plan } => plan == plan_name::CLEANUP,
            edit => matches!(edit, Edit::Uninstall { .. } | Edit::Resume | Edit::Cancel),
        };
        if live.is_leaving() && !helps_it_leave {
            return Err(Failure::failed(format!("{name} is being uninstalled"))
                .hint(format!("{} finishes that", command("resume", live))));
        }
        Ok(())
    }
}

/// The root above a private child. A child whose parent is gone has none.
async fn root_above(connection: &Connection, child: &Instance) -> Result<Option<Instance>> {
    let mut top = None;
    for _ in 0..kadenz_render::limits::GRAPH_NODES {
        let Some((namespace, name)) = top.as_ref().unwrap_or(child).parent() else { break };
        let Some(parent) = instances::get(connection, namespace, name).await? else { break };
        top = Some(parent);
    }
    Ok(top)
}

/// Refuses a shared Instance that still has a user.
async fn check_unused(connection: &Connection, live: &Instance) -> Result {
    let mut users = Vec::new();
    for user in Sharing::of(live).users {
        let is_gone = match instances::get(connection, &user.namespace, &user.name).await {
            Ok(found) => found.is_none_or(|found| !found.may_have_had(&user.uid)),
            Err(error) if error.is_forbidden() => false,
            Err(error) => return Err(error.into()),
        };
        users.extend((!is_gone).then(|| format!("{}/{}", user.namespace, user.name)));
    }
    if users.is_empty() {
        return Ok(());
    }
    Err(Failure::failed(format!("{} is in use by {}", live.name(), users.join(", ")))
        .hint("uninstall its users first"))
}

/// The request to run `plan`: a new one, unless the same is still under way.
async fn execution(connection: &Connection, live: &Instance, plan: &str) -> Result<PlanExecution> {
    let name = live.name();
    let request = build!(PlanExecution { plan_name: plan, uid: uuid::Uuid::new_v4().to_string() });
    if live.is_leaving() {
        // It is `cleanup`, which is tried again.
        return Ok(request);
    }
    let package = required_version(connection, live).await?;
    kadenz_engine::check_manual_plan(&package, plan)
        .map_err(|fault| fault.hint.iter().fold(Failure::usage(&fault.message), Failure::hint))?;
    if live.spec.suspend {
        return Err(Failure::failed(format!("{name} is suspended"))
            .hint(format!("run {} first", command("unsuspend", live))));
    }
    let last = &live.spec.plan_execution;
    if last.plan_name == plan && rules::is_execution_open(live) {
        return Ok(last.clone());
    }
    if rules::is_execution_waiting(live) {
        return Err(Failure::failed(format!("plan {} of {name} has yet to start", last.plan_name))
            .hint(format!("{} runs it", command("resume", live))));
    }
    Ok(request)
}

async fn version_of(
    connection: &Connection,
    live: &Instance,
) -> Result<Option<OperatorVersionSpec>> {
    let (namespace, name) = live.version_key();
    if name.is_empty() {
        return Ok(None);
    }
    let api = Api::<OperatorVersion>::namespaced(connection.client.clone(), namespace);
    Ok(retried(|| api.get_opt(name)).await?.map(|version| version.spec))
}

async fn required_version(connection: &Connection, live: &Instance) -> Result<OperatorVersionSpec> {
    version_of(connection, live).await?.ok_or_else(|| {
        let (name, version) = (live.name(), live.version_key().1);
        Failure::failed(format!("the OperatorVersion {version} of {name} is missing"))
            .hint(format!("publish it again with {}", command("apply PACKAGE", live)))
    })
}

/// What the Instance's values Secret holds, if it has one.
pub async fn held_values(
    connection: &Connection,
    live: Option<&Instance>,
) -> Result<Option<Values>> {
    let Some(live) = live else { return Ok(None) };
    let Some(secret) = spec::values_secret(live.name(), &live.spec) else { return Ok(None) };
    Ok(store::read_values(connection, live.namespace_name(), secret).await?)
}

/// The values of the Helm release that the Instance took over, if it kept any.
async fn kept_values(connection: &Connection, live: Option<&Instance>) -> Result<Option<Values>> {
    let Some(live) = live else { return Ok(None) };
    let accepted = live.status.as_ref().and_then(|status| status.accepted.as_ref());
    match accepted.map(|it| &it.helm.values_secret).filter(|secret| !secret.is_empty()) {
        Some(secret) => Ok(store::read_values(connection, live.namespace_name(), secret).await?),
        None => Ok(None),
    }
}

async fn graph_of(connection: &Connection, source: &Source) -> Result<Option<Graph>> {
    Ok(match source {
        Source::Present => None,
        Source::Resolved(graph) => Some(graph.clone()),
        Source::InCluster(name, options) => {
            let api = Api::namespaced(connection.client.clone(), &connection.namespace);
            let versions = kadenz_ops::paged::list(&api, ListParams::default()).await?;
            Some(kadenz_package::resolve_in_cluster(name, &versions, options)?)
        }
    })
}

async fn configured(
    global: &Global,
    site: &Site,
    name: &str,
    asked: &Configure,
    takes_over: bool,
) -> Result<Proposal> {
    let (connection, namespace) = (&site.connection, &site.connection.namespace);
    kadenz_cluster::check_supported(&site.server_version)?;
    let must_exist = asked.verb == Verb::Upgrade || matches!(asked.package, Source::Present);
    let live = if must_exist { Some(site.require(name).await?) } else { site.live.clone() };
    let next = async {
        let Some(graph) = graph_of(connection, &asked.package).await? else { return Ok(None) };
        let cluster = (site.crds != crds::State::Missing).then_some(connection);
        let publication = kadenz_driver::publication(cluster, namespace, &graph).await?;
        Ok(Some((graph, publication)))
    };
    let (next, held) = tokio::try_join!(next, held_values(connection, live.as_ref()))?;
    let mut proposal = live.clone().map_or_else(|| fresh(namespace, name), Proposal::of);
    let package = match &next {
        Some((_, publication)) => publication.root().spec.clone(),
        None => required_version(connection, &proposal.root).await?,
    };
    (proposal.graph, proposal.publication) = next.unzip();
    let kept =
        kept_values(connection, live.as_ref().filter(|_| asked.verb != Verb::Install)).await?;
    let kept = kept.or(takes_over.then(Values::new));
    let is_moving = proposal.configure(asked, &package, held, kept)?;
    match (&live, &proposal.graph) {
        (None, Some(graph)) => {
            let needed = &graph.root().operator.kubernetes_version;
            rules::check_server(&package.operator.name, needed, &site.server_version)?;
        }
        (Some(_), _) if asked.verb == Verb::Install && proposal.changes_spec() => {
            let verb = if is_moving { "upgrade PACKAGE" } else { "update" };
            return Err(Failure::failed(format!(
                "Instance {name} already exists in namespace {namespace}, and this would change it"
            ))
            .hint(format!("use {}, or choose another name", command(verb, &proposal.root))));
        }
        (Some(live), _) if is_moving => {
            let present = version_of(connection, live).await?;
            rules::check_move(live, present.as_ref(), &package, asked.verb == Verb::Apply)?;
        }
        (Some(live), _) if asked.verb == Verb::Upgrade && global.is_kudo() && live.is_ready() => {
            let message = format!("{name} already runs {}", rules::title(&package));
            return Err(Failure::usage(message).hint("an upgrade needs a higher version"));
        }
        _ => {}
    }
    Ok(proposal)
}

fn fresh(namespace: &str, name: &str) -> Proposal {
    let mut root = Instance::new(name, InstanceSpec::default());
    root.metadata.namespace = Some(namespace.into());
    Proposal { root, ..Proposal::default() }
}

impl Proposal {
    /// A first install into a cluster that holds nothing, for which none is needed.
    pub async fn offline(
        namespace: &str,
        name: &str,
        graph: &Graph,
        asked: &Configure,
    ) -> Result<Self> {
        let publication = kadenz_driver::publication(None, namespace, graph).await?;
        let package = publication.root().spec.clone();
        let (graph, publication) = (Some(graph.clone()), Some(publication));
        let mut proposal = Self { graph, publication, ..fresh(namespace, name) };
        proposal.configure(asked, &package, None, None)?;
        proposal.count_generation();
        Ok(proposal)
    }

    /// Tells whether the Instance moves to another OperatorVersion. `kept` are the values of a Helm
    /// release that it took over.
    fn configure(
        &mut self,
        asked: &Configure,
        package: &OperatorVersionSpec,
        held: Option<Values>,
        kept: Option<Values>,
    ) -> Result<bool> {
        let mut draft =
            Draft { spec: self.root.spec.clone(), secrets: held.clone().unwrap_or_default() };
        let release = self.publication.as_ref().map(Publication::root);
        let release = release.filter(|it| self.root.version_key() != (&it.namespace, &it.name));
        let is_moving = release.is_some();
        release.into_iter().for_each(|release| draft.set_version(&release.name, package));
        if asked.verb == Verb::Install {
            draft.clear_values();
        }
        match kept.filter(|_| spec::is_chart(package)) {
            Some(kept) => draft.set_values_over(kept, &asked.given, package)?,
            None => draft.set_values(&asked.given, package)?,
        }
        draft.set_choices(&asked.settings);
        self.adopt(draft, held);
        self.is_chart = spec::is_chart(package);

        let labels = self.root.metadata.labels.get_or_insert_default();
        if self.live.is_none() {
            labels.insert(label::OPERATOR.into(), package.operator.name.clone());
        }
        match asked.settings.shard.as_deref() {
            None => None,
            Some("") => labels.remove(label::SHARD),
            Some(shard) => labels.insert(label::SHARD.into(), shard.into()),
        };
        Ok(is_moving)
    }
}
