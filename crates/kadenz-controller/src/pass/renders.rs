//! Running render jobs off the runtime's threads, and keeping those that cannot be repeated.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use kadenz_cluster::{Error, Result, discovery, lock, store};
use kadenz_engine::{RenderJob, Rendered, Source};
use kadenz_package::helm;
use kadenz_render::Problem;
use tokio::sync::Semaphore;

use super::Desk;

/// Each run of Helm takes a core and tens of megabytes.
static HELM: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(2, NonZero::get).clamp(2, 8))
});

/// A render, or why the package does not give one.
type Attempt<T> = std::result::Result<T, Problem>;

/// The renders of an Instance that has work to do.
#[derive(Default)]
pub(crate) struct Renders {
    earlier: HashMap<Arc<RenderJob>, Arc<Rendered>>,
    used: HashMap<Arc<RenderJob>, Arc<Rendered>>,
}

impl Renders {
    fn get(&mut self, job: &Arc<RenderJob>) -> Option<Arc<Rendered>> {
        self.used.extend(self.earlier.remove_entry(job));
        self.used.get(job).cloned()
    }

    /// What the next pass starts with.
    pub fn take_used(&mut self) -> Self {
        Self { earlier: std::mem::take(&mut self.used), used: HashMap::new() }
    }

    /// The Secret `name`, or with no name every one, is gone.
    pub fn forget(&mut self, name: Option<&str>) {
        let stays = |rendered: &Rendered| {
            rendered.stored.as_deref().is_none_or(|stored| name.is_some_and(|name| name != stored))
        };
        self.earlier.retain(|_, rendered| stays(rendered));
        self.used.retain(|_, rendered| stays(rendered));
    }
}

pub(super) async fn answer(
    desk: &Desk<'_>,
    job: &Arc<RenderJob>,
) -> Result<Attempt<Arc<Rendered>>> {
    if let Some(known) = lock(&desk.renders).get(job) {
        return Ok(Ok(known));
    }
    let attempt = render(desk, job).await?.map(Arc::new);
    if let Some(rendered) = attempt.as_ref().ok().filter(|it| it.repeatable || it.stored.is_some())
    {
        lock(&desk.renders).used.insert(Arc::clone(job), Arc::clone(rendered));
    }
    Ok(attempt)
}

async fn render(desk: &Desk<'_>, job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    let mut fresh = None;
    if !matches!(job.source, Source::Chart { .. }) {
        match template(job).await? {
            Ok(rendered) if !rendered.repeatable => fresh = Some(rendered),
            settled => return Ok(settled),
        }
    }
    let (namespace, instance) = (&job.context.namespace, &job.context.name);
    let name = job.stored_name(&desk.key(namespace, instance, job.store).await?);
    let (connection, owner) = desk.keeper(namespace, instance);
    if let Some(kept) = store::read_render(connection, &owner, &name).await? {
        return Ok(Ok(kept));
    }
    let attempt = match fresh {
        Some(rendered) => Ok(rendered),
        None => chart_in_cluster(desk, job).await?,
    };
    match attempt {
        Ok(rendered) if job.store => {
            store::keep_render(connection, &owner, &name, rendered).await.map(Ok)
        }
        other => Ok(other),
    }
}

/// A render for a cluster that is taken to be empty.
pub(crate) async fn offline(job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    match job.source {
        Source::Chart { .. } => chart(job, helm::Request::default()).await,
        _ => template(job).await,
    }
}

async fn template(job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    let job = Arc::clone(job);
    blocking(move || job.run()).await
}

fn archive_of(job: &RenderJob) -> &[u8] {
    job.release.files.get(helm::CHART_FILE).map_or(&[], Vec::as_slice)
}

async fn chart_in_cluster(desk: &Desk<'_>, job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    let version = desk.driver.kube_version.get_or_try_init(|| async {
        desk.own
            .version()
            .await
            .map(|info| info.git_version)
            .map_err(|error| Error::transient(error.to_string()))
    });
    let (version, resources) = tokio::try_join!(version, discovery::everything(&desk.own))?;
    let served = resources
        .iter()
        .flat_map(|it| [it.api_version.clone(), format!("{}/{}", it.api_version, it.kind)]);
    let api_versions = served.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    let mut request =
        helm::Request { kube_version: version.clone(), api_versions, ..helm::Request::default() };
    let inspected = Arc::clone(job);
    if !blocking(move || helm::asks_the_cluster(archive_of(&inspected))).await? {
        return chart(job, request).await;
    }
    let unwritten = |error: &dyn std::fmt::Display| {
        Error::refusal(format!("cannot give Helm a kubeconfig: {error}"))
    };
    let kubeconfig = tempfile::NamedTempFile::new().map_err(|error| unwritten(&error))?;
    desk.actor().write_kubeconfig(kubeconfig.path()).map_err(|error| unwritten(&error))?;
    request.kubeconfig = Some(kubeconfig.path().into());
    let attempt = chart(job, request).await?;
    if attempt.is_err() {
        // A lookup that could not reach the server is no fault of the chart.
        desk.own.version().await.map_err(|error| Error::transient(error.to_string()))?;
    }
    Ok(attempt)
}

async fn chart(job: &Arc<RenderJob>, mut request: helm::Request) -> Result<Attempt<Rendered>> {
    if let Source::Chart { values, is_upgrade, .. } = &job.source {
        (request.values, request.is_upgrade) = (values.clone(), *is_upgrade);
    }
    (request.release, request.namespace) =
        (job.context.name.clone(), job.context.namespace.clone());
    let (turn, job) = (HELM.acquire().await, Arc::clone(job));
    blocking(move || {
        let _turn = turn;
        helm::render(archive_of(&job), &request)
            .map(|objects| Rendered { objects, ..Rendered::default() })
    })
    .await
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let failed = |_| Error::refusal("rendering met an internal error").hint("please report it");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
