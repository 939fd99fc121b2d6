//! The objects that a command's run has rendered, against the limit for one tree.
//!
//! The check before a run leaves children's charts out. The run keeps what it applies in its watch
//! cache, so their objects add up, however few parts are at work at once.

use std::collections::HashMap;
use std::sync::Mutex;

use kadenz_api::ObjectId;
use kadenz_cluster::{Error, Result, lock};
use kadenz_engine::{RenderJob, Renderable, Rendered};
use kadenz_object::size;

#[derive(Default)]
pub(crate) struct Footprint(Mutex<Weights>);

#[derive(Default)]
struct Weights {
    /// Of the latest render of each Instance's chart or file.
    each: HashMap<(ObjectId, String), usize>,
    total: usize,
}

impl Footprint {
    pub fn add(&self, job: &RenderJob, rendered: &Rendered) {
        let source = match &job.source {
            Renderable::Template(file) | Renderable::Manifests(file) => file.clone(),
            Renderable::Chart(_) => String::new(),
            Renderable::ParameterFile(_) | Renderable::ChartDescription => return,
        };
        let (weight, mut weights) = (rendered.weight(), lock(&self.0));
        let earlier = weights.each.insert((job.instance(), source), weight);
        weights.total = weights.total + weight - earlier.unwrap_or_default();
    }

    pub fn check(&self) -> Result<()> {
        size::check_tree(lock(&self.0).total).map_err(|problem| {
            let hint = "uninstall it and install some parts on their own, or run a controller";
            Error::refusal(problem.message).hint(hint)
        })
    }
}
