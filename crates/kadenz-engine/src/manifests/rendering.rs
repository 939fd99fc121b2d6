//! Asks the driver for renders, and tells it where their earlier values are.

use std::sync::Arc;

use kadenz_api::StoredSecret;
use kadenz_object::PublishedVersion;
use kadenz_render::Context;

use super::Renderer;
use crate::pass::{Inventory, Subject};
use crate::render::{Continuity, Lineage, RenderJob, Renderable, Rendered};
use crate::stop::Flow;

impl Renderer<'_, '_> {
    /// A render that cannot be repeated is kept only if `store`.
    pub(crate) fn render(
        &mut self,
        version: &Arc<PublishedVersion>,
        source: Renderable,
        context: Context,
        store: bool,
    ) -> Flow<Arc<Rendered>> {
        let lineage = lineage(self.subject, self.inventory, &source);
        self.render_after(lineage, version, source, context, store)
    }

    pub(crate) fn render_after(
        &mut self,
        lineage: Lineage,
        version: &Arc<PublishedVersion>,
        source: Renderable,
        context: Context,
        store: bool,
    ) -> Flow<Arc<Rendered>> {
        let store = store && self.subject.driver().stores_state;
        let job = Arc::new(RenderJob::new(version.clone(), source, context, store, lineage));
        let rendered = self.reads.render(job.clone())?;
        if let Some(name) = &rendered.stored {
            self.subject.keep_render(
                name,
                job.source.label().unwrap_or_default(),
                job.lineage.epoch,
            );
        }
        Ok(rendered)
    }
}

pub(crate) fn lineage(subject: &Subject, inventory: &Inventory, source: &Renderable) -> Lineage {
    let (Some(accepted), Some(label)) = (&subject.status().accepted, source.label()) else {
        return Lineage::default();
    };
    let epoch = accepted.render_epoch;
    let mut latest = subject.latest_renders();
    latest.retain(|it| !accepted.regenerating || it.epoch == epoch);
    let own = latest.iter().copied().find(|it| it.source == label);

    let continuity = match source {
        _ if accepted.regenerating => Continuity::Regenerate,
        Renderable::Chart(input) => {
            let was_rendered = latest.iter().any(|it| it.revision >= input.rendered_in);
            let is_new = input.is_upgrade && !accepted.helm.rollback && !was_rendered;
            if is_new && input.rendered_in > 1 { Continuity::Redraw } else { Continuity::Keep }
        }
        _ => Continuity::Keep,
    };
    let is_applied = |render: &&StoredSecret| {
        let mut written = inventory.entries().filter(|entry| !entry.uid.is_empty());
        matches!(source, Renderable::ParameterFile(_))
            || written.any(|entry| entry.renders.contains(&render.name))
    };
    // A Secret may have come from another file, or have been switched off in a chart.
    let earlier = match source {
        Renderable::Chart(_) => subject.renders(),
        _ => own.map_or(latest, |own| vec![own]),
    };
    Lineage {
        continuity,
        epoch,
        earlier: earlier.iter().map(|it| it.name.clone()).collect(),
        in_force: own.filter(is_applied).map(|it| it.name.clone()),
        adopts: subject.spec().request.take_over,
        ..Lineage::default()
    }
}
