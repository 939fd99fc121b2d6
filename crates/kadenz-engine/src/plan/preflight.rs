//! The checks that come before the first write of a plan.

use kadenz_api::names::label;
use kadenz_api::{HelmSection, ParameterType, TaskSite, build, plan_name};
use kadenz_object::{self as object, Target, health, is_crd, is_namespace_or_crd, patch, yaml};

use crate::apply::Applier;
use crate::fault::{Fault, Origin, reasons};
use crate::helm::takeover;
use crate::inputs::Inputs;
use crate::manifests::{Manifest, Renderer, desired, manifest};
use crate::pass::{Children, Findings, Inventory, Reads, RunMark, Subject};
use crate::stop::{Flow, all};
use crate::tree::Tree;

/// As in Helm, no hook runs for a chart whose objects are someone else's.
fn check_chart_owners(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &Inventory,
    children: &Children,
    findings: &mut Findings,
    inputs: &Inputs,
    plan: &str,
) -> Flow {
    let mut tasks = inputs.version.spec.tasks.iter();
    let Some(main) = tasks.find(|task| task.spec.section == Some(HelmSection::Main)) else {
        return Ok(());
    };
    let manifests = (Renderer { subject, reads, inventory, findings }).manifests(
        inputs,
        &build!(TaskSite { plan }),
        main,
        true,
    )?;
    let operator = Some(inputs.version.spec.operator.name.as_str());
    let inherited = all(manifests.iter().map(|manifest| {
        let Some(placed) = desired::place(subject, reads, manifest)? else { return Ok(false) };
        let target = Target::new(object::id_of(&placed), object::version_of(&placed));
        let live = reads.object(&target)?.filter(|live| !live.is_terminating());
        let Some(live) = live else { return Ok(false) };
        let is_handed_over = (Tree { subject, reads, inventory, children })
            .check_owner(&target.id, &live)?
            .is_some();
        Ok(is_namespace_or_crd(&target.id)
            || (is_handed_over && object::label(&live.value, label::OPERATOR) == operator))
    }))?;
    let has_own_objects =
        manifests.iter().any(|it| !is_namespace_or_crd(&object::id_of(&it.object)));
    if plan == plan_name::DEPLOY && has_own_objects && !inherited.contains(&false) {
        subject.add_mark(RunMark::Renamed);
    }
    Ok(())
}

/// Finds the faults that would otherwise show only when a plan is half done, or never.
pub(super) fn check_before_writing(applier: &mut Applier, inputs: &Inputs, plan: &str) -> Flow {
    manifest::pipes(&inputs.version.spec, applier.subject.name(), plan)?;
    for (name, param) in &inputs.context.params {
        let structured = matches!(param.kind, ParameterType::Array | ParameterType::Map);
        if let Some(problem) = structured.then(|| yaml::value(&param.text).err()).flatten() {
            let message = format!("parameter {name} is not valid YAML: {}", problem.message);
            return Err(Fault::new(reasons::RENDERING, message)
                .at(Origin::Parameter(name.clone()))
                .into());
        }
    }
    if plan_name::is_lifecycle(plan) {
        check_chart_owners(
            applier.subject,
            applier.reads,
            applier.inventory,
            applier.children,
            applier.findings,
            inputs,
            plan,
        )?;
        takeover::reclaim_from_helm(
            applier.subject,
            applier.reads,
            applier.writes,
            applier.inventory,
        )?;
    }
    for rule in applier.subject.spec().policy.health.iter().chain(&inputs.version.spec.health) {
        let fault = |cause| {
            Fault::new(reasons::VALIDATION, format!("the health rule for {}: {cause}", rule.kind))
        };
        health::check_rule(rule).map_err(fault)?;
    }
    let patches = &applier.subject.spec().patches;
    if patches.is_empty() || !plan_name::is_lifecycle(plan) {
        return Ok(());
    }
    let (rendered, failed): (Vec<_>, Vec<_>) = applier
        .renderer()
        .survey(inputs, true)?
        .into_iter()
        .map(|(_, it)| it)
        .partition(Result::is_ok);
    let mut faults = failed.into_iter().filter_map(Result::err);
    let manifests: Vec<_> = rendered.into_iter().flatten().flatten().collect();
    let unmatched = patches
        .iter()
        .find(|it| !manifests.iter().any(|manifest| patch::matches(&it.target, &manifest.object)));
    let is_definition = |manifest: &Manifest| is_crd(&object::id_of(&manifest.object));
    match unmatched {
        // A preflight check knows no more of a child's chart than its CRDs.
        Some(_)
            if !applier.subject.driver().renders_everything
                && inputs.policy.renders_at_once
                && manifests.iter().all(is_definition) =>
        {
            Ok(())
        }
        // What it should have matched may be in a task that does not render.
        Some(patch) => Err(faults.next().unwrap_or_else(|| manifest::unmatched(patch)).into()),
        None => Ok(()),
    }
}
