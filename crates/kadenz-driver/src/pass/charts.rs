//! Having Helm render a chart, for a cluster or without one.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use k8s_openapi::apimachinery::pkg::version::Info;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::discovery::{self, Resource};
use kadenz_cluster::{Error, Result};
use kadenz_engine::{ChartInput, ChartOutput, RenderJob, Renderable, Rendered};
use kadenz_object::Kind;
use kadenz_package::helm::{self, Renderer};
use serde_json::json;
use tokio::sync::Semaphore;

use super::Clients;
use super::lookups::Lookups;
use crate::blocking::{Attempt, blocking};

/// Each run of Helm takes a core and tens of megabytes.
static HELM: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(2, NonZero::get).clamp(2, 8))
});

/// A chart that is unpacked, and whose `crds/` are known.
struct Prepared {
    renderer: Renderer,
    request: helm::Request,
    switched_crds: Vec<serde_json::Value>,
    /// What its own `crds/` will have added to the cluster, by the time that its objects are applied.
    coming: Vec<Kind>,
}

fn archive_of(job: &RenderJob) -> &[u8] {
    job.version.files.get(helm::CHART_FILE).map_or(&[], Vec::as_slice)
}

/// What a release record tells of the chart.
pub(super) async fn describe(job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    let job = Arc::clone(job);
    let described = blocking(move || helm::describe(archive_of(&job))).await?;
    Ok(described.map(|it| Rendered { objects: vec![it], repeatable: true, ..Rendered::default() }))
}

/// For a cluster that is taken to be empty.
pub(super) async fn offline(job: &Arc<RenderJob>, input: &ChartInput) -> Result<Attempt<Rendered>> {
    let _turn = HELM.acquire().await;
    let request = request_for(job, input, job.assumed.kube_version.clone(), true);
    let mut prepared = match prepare(job, input, request).await? {
        Ok(prepared) => prepared,
        Err(problem) => return Ok(Err(problem)),
    };
    let coming = prepared.coming.iter().chain(&job.assumed.kinds);
    let coming =
        coming.flat_map(|it| [it.api_version.clone(), format!("{}/{}", it.api_version, it.kind)]);
    let all: BTreeSet<_> = coming.chain(job.assumed.api_versions.iter().cloned()).collect();
    prepared.request.api_versions = all.into_iter().collect();
    run(prepared).await
}

/// A run of Helm that read no object, with all that it depended on.
#[derive(Clone)]
pub(crate) struct Foreseen {
    digest: String,
    request: helm::Request,
    installs_crds: bool,
    /// `None` if the chart does not ask which there are.
    apis: Option<Apis>,
    rendered: Rendered,
}

/// The APIs that Helm was shown.
#[derive(Clone)]
struct Apis {
    all: BTreeSet<(String, String)>,
    /// Those among them that the chart's own `crds/` bring.
    coming: Vec<Kind>,
}

/// What the cluster serves, and what it will.
async fn resources(connection: &Connection, coming: &[Kind]) -> Result<Vec<Resource>> {
    let mut resources = discovery::everything_defined(connection).await?.to_vec();
    for kind in coming {
        if !resources.iter().any(|it| it.api_version == kind.api_version && it.kind == kind.kind) {
            resources.push(Resource::unserved(kind));
        }
    }
    Ok(resources)
}

fn names(resources: &[Resource]) -> BTreeSet<(String, String)> {
    resources.iter().map(|it| (it.api_version.clone(), it.kind.clone())).collect()
}

async fn server_version(connection: &Connection) -> Result<Info> {
    connection.recent_version().await.map_err(|error| Error::transient(error.to_string()))
}

/// `foreseen` takes the place of the run, if nothing that it depended on has changed.
pub(super) async fn in_cluster(
    clients: &Clients<'_>,
    job: &Arc<RenderJob>,
    input: &ChartInput,
    foreseen: Option<Foreseen>,
) -> Result<Attempt<Rendered>> {
    let (driver, version) = (clients.driver, server_version(&clients.own).await?);
    let request = request_for(job, input, version.git_version.clone(), driver.is_command);
    if let Some(run) = foreseen
        && run.stands(&clients.own, job, input, &request).await?
    {
        return Ok(Ok(run.rendered));
    }

    let _turn = HELM.acquire().await;
    let prepared = match prepare(job, input, request).await? {
        Ok(prepared) => prepared,
        Err(problem) => return Ok(Err(problem)),
    };
    let run = run_beside(&clients.own, clients.actor(), &version, job, input, prepared).await?;
    Ok(run.map(|(run, has_read)| {
        if driver.keeps_runs && !has_read {
            driver.ahead.keep(job, run.clone());
        }
        run.rendered
    }))
}

/// A command's run of a child's chart before its turn. Any failure is met again at that turn.
pub(crate) async fn foresee(connection: &Connection, job: &Arc<RenderJob>) -> Option<Foreseen> {
    let Renderable::Chart(input) = &job.source else { return None };
    let version = server_version(connection).await.ok()?;
    let request = request_for(job, input, version.git_version.clone(), true);

    let _turn = HELM.acquire().await;
    let prepared = prepare(job, input, request).await.ok()?.ok()?;
    // It may look for what its dependencies have yet to make.
    if prepared.renderer.may_look_up() {
        return None;
    }
    let run = run_beside(connection, connection, &version, job, input, prepared).await;
    let (run, has_read) = run.ok()?.ok()?;
    (!has_read).then_some(run)
}

impl Foreseen {
    async fn stands(
        &self,
        connection: &Connection,
        job: &RenderJob,
        input: &ChartInput,
        request: &helm::Request,
    ) -> Result<bool> {
        let is_same_chart = !self.digest.is_empty() && self.digest == job.version.spec.digest;
        if !is_same_chart || self.request != *request || self.installs_crds != input.installs_crds {
            return Ok(false);
        }
        let Some(apis) = &self.apis else { return Ok(true) };
        Ok(names(&resources(connection, &apis.coming).await?) == apis.all)
    }
}

/// Runs Helm beside a cluster, which `lookup` reads as the `actor`. Tells whether it did.
async fn run_beside(
    own: &Connection,
    actor: &Connection,
    version: &Info,
    job: &RenderJob,
    input: &ChartInput,
    mut prepared: Prepared,
) -> Result<Attempt<(Foreseen, bool)>> {
    let (digest, request) = (job.version.spec.digest.clone(), prepared.request.clone());
    let installs_crds = input.installs_crds;
    let foreseen = |apis, rendered| Foreseen { digest, request, installs_crds, apis, rendered };
    if !prepared.renderer.asks_the_cluster(&input.values) {
        return Ok(run(prepared).await?.map(|rendered| (foreseen(None, rendered), false)));
    }

    let coming = std::mem::take(&mut prepared.coming);
    let resources = resources(own, &[coming.as_slice(), &job.assumed.kinds].concat()).await?;
    let apis = Apis { all: names(&resources), coming };
    let lookups = Lookups::serve(actor, json!(version), resources).await?;
    prepared.request.kubeconfig = Some(lookups.kubeconfig().into());
    let attempt = run(prepared).await?;

    let mut seen = lookups.close();
    match (attempt, seen.failure) {
        (Err(_), Some(failure)) => Err(failure),
        (Err(mut problem), None) => {
            problem.message = seen.redactor.redact(&problem.message);
            Ok(Err(problem))
        }
        (Ok(mut rendered), _) => {
            seen.redactor.spare_what_is_shown_by(&rendered.objects);
            rendered.chart.notes = seen.redactor.redact(&rendered.chart.notes);
            Ok(Ok((foreseen(Some(apis), rendered), seen.has_read)))
        }
    }
}

fn request_for(
    job: &RenderJob,
    input: &ChartInput,
    kube_version: String,
    is_command: bool,
) -> helm::Request {
    helm::Request {
        release: job.context.name.clone(),
        namespace: job.context.namespace.clone(),
        values: input.values.clone(),
        revision: input.release_revision,
        is_upgrade: input.is_upgrade,
        kube_version,
        follows_schema_refs: is_command,
        ..helm::Request::default()
    }
}

async fn prepare(
    job: &Arc<RenderJob>,
    input: &ChartInput,
    request: helm::Request,
) -> Result<Attempt<Prepared>> {
    let (job, installs_crds) = (Arc::clone(job), input.installs_crds);
    blocking(move || {
        let renderer = Renderer::open(archive_of(&job))?;
        let definitions = renderer.definitions(&request)?;
        let fixed = definitions.fixed.iter().map(|crd| &**crd);
        let own = fixed.chain(&definitions.switched).filter(|_| installs_crds);
        let coming = own.flat_map(Kind::defined_by).collect();
        Ok(Prepared { renderer, request, switched_crds: definitions.switched, coming })
    })
    .await
}

async fn run(prepared: Prepared) -> Result<Attempt<Rendered>> {
    let Prepared { renderer, request, switched_crds: crds, .. } = prepared;
    let revision = request.revision;
    let output = blocking(move || renderer.render(&request)).await?;
    Ok(output.map(|helm::Output { objects, sources, notes }| Rendered {
        objects,
        chart: ChartOutput { sources, crds, notes, revision },
        ..Rendered::default()
    }))
}
