//! Having Helm render a chart, for a cluster or without one.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use kadenz_cluster::discovery::{self, Resource};
use kadenz_cluster::{Error, Result};
use kadenz_engine::{ChartInput, ChartOutput, RenderJob, Rendered};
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
    /// What the cluster will serve besides, by the time that the chart's objects are applied.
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
    let kube_version = job.assumed.kube_version.clone();
    let mut prepared = match prepare(job, input, kube_version, true).await? {
        Ok(prepared) => prepared,
        Err(problem) => return Ok(Err(problem)),
    };
    let coming = prepared.coming.iter();
    let coming =
        coming.flat_map(|it| [it.api_version.clone(), format!("{}/{}", it.api_version, it.kind)]);
    let all: BTreeSet<_> = coming.chain(job.assumed.api_versions.iter().cloned()).collect();
    prepared.request.api_versions = all.into_iter().collect();
    run(prepared).await
}

pub(super) async fn in_cluster(
    clients: &Clients<'_>,
    job: &Arc<RenderJob>,
    input: &ChartInput,
) -> Result<Attempt<Rendered>> {
    let version =
        clients.own.recent_version().await.map_err(|error| Error::transient(error.to_string()))?;
    let _turn = HELM.acquire().await;
    let is_command = clients.driver.is_command;
    let mut prepared = match prepare(job, input, version.git_version.clone(), is_command).await? {
        Ok(prepared) => prepared,
        Err(problem) => return Ok(Err(problem)),
    };
    if !prepared.renderer.asks_the_cluster(&input.values) {
        return run(prepared).await;
    }

    let mut resources = discovery::everything_defined(&clients.own).await?.to_vec();
    for kind in std::mem::take(&mut prepared.coming) {
        if !resources.iter().any(|it| it.api_version == kind.api_version && it.kind == kind.kind) {
            resources.push(Resource::unserved(&kind));
        }
    }
    let lookups = Lookups::serve(clients.actor(), json!(version), resources).await?;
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
            Ok(Ok(rendered))
        }
    }
}

async fn prepare(
    job: &Arc<RenderJob>,
    input: &ChartInput,
    kube_version: String,
    is_command: bool,
) -> Result<Attempt<Prepared>> {
    let request = helm::Request {
        release: job.context.name.clone(),
        namespace: job.context.namespace.clone(),
        values: input.values.clone(),
        revision: input.release_revision,
        is_upgrade: input.is_upgrade,
        kube_version,
        follows_schema_refs: is_command,
        ..helm::Request::default()
    };
    let (job, installs_crds) = (Arc::clone(job), input.installs_crds);
    blocking(move || {
        let renderer = Renderer::open(archive_of(&job))?;
        let definitions = renderer.definitions(&request)?;
        let own = definitions.fixed.iter().chain(&definitions.switched).filter(|_| installs_crds);
        let coming = own.flat_map(Kind::defined_by).chain(job.assumed.kinds.clone()).collect();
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
