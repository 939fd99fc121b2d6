//! The objects that a plan would apply, worked out without a cluster.

use kadenz_api::{PlanExecution, build, plan_name};
use kadenz_engine::{Change, Depth, Effect};
use kadenz_package::Graph;
use serde_json::Value;

use super::diff;
use super::event::Warning;
use super::proposal::Proposal;
use super::settings::Settings;
use super::values::ValueChanges;
use crate::Result;
use crate::error::Refusal;

pub struct RenderRequest {
    pub graph: Graph,
    pub namespace: String,
    pub instance: String,
    pub plan: String,
    pub values: ValueChanges,
    pub settings: Settings,
    /// The Kubernetes version that charts see, if not the one that Helm was built for.
    pub kube_version: Option<String>,
    /// The APIs that charts see besides Helm's own.
    pub api_versions: Vec<String>,
}

pub struct Rendered {
    /// In the order in which they would be written.
    pub objects: Vec<RenderedObject>,
    pub warnings: Vec<Warning>,
}

pub struct RenderedObject {
    /// The Instance that would write it.
    pub instance: String,
    /// Such as `deploy/main/everything`: the plan, the phase and the step.
    pub step: Option<String>,
    /// Stand-ins took the place of values that only a real run makes.
    pub guessed: bool,
    /// Without kadenz's bookkeeping. A Secret has its data.
    pub object: Value,
}

/// Renders the whole tree of a first install.
pub async fn render(request: &RenderRequest) -> Result<Rendered> {
    let RenderRequest { graph, namespace, instance, plan, values, settings, .. } = request;
    let values = &values.clone().over(graph.environment.as_ref());
    let mut proposal = Proposal::offline(namespace, instance, graph, values, settings).await?;
    if plan != plan_name::DEPLOY {
        let package = graph.root();
        if !package.spec.plans.contains_key(plan) {
            let known = package.spec.plans.keys().cloned().collect();
            return Err(Refusal::NoSuchPlan {
                package: package.title(),
                plan: plan.clone(),
                known,
            }
            .into());
        }
        proposal.root.spec.plan_execution =
            build!(PlanExecution { plan_name: plan, uid: "render" });
    }

    let kube_version = request.kube_version.clone().unwrap_or_default();
    let rehearsal = proposal
        .rehearsal(Depth::Offline)
        .with_capabilities(kube_version, request.api_versions.clone());
    let report = kadenz_driver::rehearse(None, rehearsal, true).await?;
    proposal.check(&report, Some(values))?;

    Ok(Rendered {
        objects: report.changes.into_iter().filter_map(written).collect(),
        warnings: report.warnings.into_iter().map(Warning::Rehearsal).collect(),
    })
}

fn written(change: Change) -> Option<RenderedObject> {
    let Change { instance, site, target, effect, guessed, .. } = change;
    let (Effect::Write { object, .. } | Effect::Replace { object }) = effect else {
        return None;
    };
    if target.id.is_instance() {
        return None;
    }

    let mut object = object.into_whole();
    diff::strip(&mut object);
    let step =
        (!site.plan.is_empty()).then(|| format!("{}/{}/{}", site.plan, site.phase, site.step));
    Some(RenderedObject { instance: instance.name, step, guessed, object })
}
