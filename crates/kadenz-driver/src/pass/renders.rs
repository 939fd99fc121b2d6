//! Running render jobs off the runtime's threads, and keeping those that cannot be repeated.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::OptionFuture;
use kadenz_cluster::{Error, Result, lock, objects, side_by_side};
use kadenz_engine::{ChartInput, Past, RenderJob, Renderable, Rendered};

use super::{Clients, charts};
use crate::blocking::{Attempt, blocking};
use crate::state;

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
    clients: &Clients<'_>,
    job: &Arc<RenderJob>,
) -> Result<Attempt<Arc<Rendered>>> {
    if let Some(known) = lock(&clients.renders).get(job) {
        return Ok(Ok(known));
    }
    let attempt = render(clients, job).await?.map(Arc::new);
    if let (Some(footprint), Ok(rendered)) = (clients.footprint, &attempt) {
        footprint.add(job, rendered);
        // This ends the pass with no fault in the status, for the part itself is sound.
        footprint.check().map_err(|error| Error::transient(error.to_string()))?;
    }
    if let Some(rendered) = attempt.as_ref().ok().filter(|it| it.repeatable || it.stored.is_some())
    {
        lock(&clients.renders).used.insert(Arc::clone(job), Arc::clone(rendered));
    }
    Ok(attempt)
}

async fn render(clients: &Clients<'_>, job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    let mut fresh = Rendered::default();
    if !matches!(job.source, Renderable::Chart(_)) {
        match offline(job).await? {
            Ok(rendered) if !rendered.repeatable => fresh = rendered,
            settled => return Ok(settled),
        }
    }

    let is_chart = matches!(job.source, Renderable::Chart(_));
    let ahead = is_chart.then(|| clients.driver.ahead.take(job)).flatten();
    let (namespace, instance) = (&job.context.namespace, &job.context.name);
    let name = job.stored_name(&clients.key(namespace, instance, job.store).await?);
    let (connection, owner) = clients.keeper(namespace, instance);
    if !clients.has_new_key(&owner).await
        && let Some(kept) = state::read_render(connection, &owner, &name).await?
    {
        return Ok(Ok(kept));
    }

    let attempt = match &job.source {
        Renderable::Chart(input) => {
            let foreseen = OptionFuture::from(ahead).await.and_then(|run| run.ok());
            Box::pin(chart(clients, job, input, foreseen)).await?
        }
        _ => {
            let (past, job) = (past(clients, job, &fresh).await?, Arc::clone(job));
            blocking(move || job.carry_over(fresh, &past)).await?
        }
    };
    match attempt {
        Ok(rendered) if job.store => {
            state::keep_render(connection, &owner, &name, rendered).await.map(Ok)
        }
        other => Ok(other),
    }
}

async fn chart(
    clients: &Clients<'_>,
    job: &Arc<RenderJob>,
    input: &ChartInput,
    foreseen: Option<charts::Foreseen>,
) -> Result<Attempt<Rendered>> {
    let fresh = match charts::in_cluster(clients, job, input, foreseen).await? {
        Ok(fresh) => Rendered { input: job.chart_input(), ..fresh },
        failed => return Ok(failed),
    };
    let past = past(clients, job, &fresh).await?;
    if !job.may_redraw(&fresh, &past) {
        return Ok(Ok(fresh));
    }
    let second = charts::in_cluster(clients, job, input, None).await?;
    Ok(second.map(|second| job.reconcile(fresh, &second, &past)))
}

/// Reads what came before a render that is not yet stored.
async fn past(clients: &Clients<'_>, job: &RenderJob, fresh: &Rendered) -> Result<Past> {
    let (connection, owner) = clients.keeper(&job.context.namespace, &job.context.name);
    let targets = job.predecessors(fresh);
    let live = side_by_side(targets.iter().map(|it| objects::get(clients.actor(), it))).await?;
    let live: Vec<_> = live.into_iter().flatten().collect();

    let (names, inherits) = job.ancestors(fresh, &live);
    let (renders, bequest) = tokio::try_join!(
        side_by_side(names.iter().map(|name| state::read_render(connection, &owner, name))),
        async {
            if inherits { state::read_bequest(connection, &owner).await } else { Ok(Vec::new()) }
        },
    )?;
    let renders = renders.into_iter().flatten().chain(bequest).collect();
    Ok(Past { live, renders })
}

/// A render for a cluster that is taken to be empty.
pub(crate) async fn offline(job: &Arc<RenderJob>) -> Result<Attempt<Rendered>> {
    match &job.source {
        Renderable::Chart(input) => charts::offline(job, input).await,
        Renderable::ChartDescription => charts::describe(job).await,
        _ => {
            let job = Arc::clone(job);
            blocking(move || job.run()).await
        }
    }
}
