//! A package's `dependencies`. Each starts as soon as those that it needs are ready.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kadenz_api::{ChildRecord, ChildState, Dependency, Instance, ObjectId, build, reason};
use kadenz_object::{PublishedVersion, Target, hash};

use super::held::{self, Held};
use super::wanted::{self, Wanted, check_name};
use super::{chart_values, graph, policy, readiness};
use crate::fault::{Fault, Origin, reasons};
use crate::inputs::Inputs;
use crate::pass::{Backlog, Children, Findings, Link, Pass, Reads, Subject, Taken};
use crate::stop::{Flow, Stop, all, worst};
use crate::values::Values;

fn names_read_outputs(dependency: &Dependency) -> bool {
    dependency.instance_name.contains("Deps") || dependency.namespace.contains("Deps")
}

fn may_read_outputs(dependency: &Dependency) -> bool {
    let inline = dependency.values_layers.iter().filter_map(|layer| layer.values.as_ref());
    names_read_outputs(dependency)
        || !dependency.parameter_file.is_empty()
        || dependency.parameters.values().chain(inline).any(|it| it.to_string().contains("Deps"))
}

fn origin(dependency: &Dependency, key: &str) -> Origin {
    Origin::Dependency { name: dependency.name.clone(), key: Some(key.into()) }
}

fn is_on(inputs: &Inputs, dependency: &Dependency) -> Result<bool, Fault> {
    let Some((parameter, on)) = dependency.switch() else { return Ok(!dependency.disabled) };
    let (own, _) = held::inputs_of(inputs, dependency, &[])?;
    own.switch(parameter).map(|value| value == on && !dependency.disabled).map_err(|cause| {
        Fault::new(reasons::TOGGLE, format!("`when` of dependency {}: {cause}", dependency.name))
            .at(origin(dependency, "when"))
    })
}

/// Done when all are ready for their current specs. Adds their outputs to `inputs`, and gives
/// their names.
pub(crate) fn drive_dependencies(pass: &mut Pass, inputs: &mut Inputs) -> Flow<BTreeSet<ObjectId>> {
    let version = inputs.version.clone();
    let declared = &version.spec.dependencies;
    ask_ahead(pass, &version)?;
    // For each dependency: itself, or if it is off, what it would have needed.
    let mut stands_for: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let (mut flow, mut taken, mut links) = (Ok(()), Taken::new(), VecDeque::new());
    let (scope, mut unready) = (&pass.subject.spec().scope, BTreeMap::new());

    for (place, dependency) in graph::in_order(declared)? {
        let needs =
            dependency.needs.iter().filter_map(|name| stands_for.get(name.as_str())).flatten();
        let needs = Vec::from_iter(needs.cloned().collect::<BTreeSet<_>>());
        let held = scope
            .holds(&dependency.name)
            .then(|| Held::read(&pass.reads, &pass.children, &dependency.name));
        let held = held.transpose()?;
        // A held dependency stays even if its switch has been turned off meanwhile.
        if !is_on(inputs, dependency)? && held.as_ref().is_none_or(|it| it.id.is_none()) {
            stands_for.insert(&dependency.name, needs);
            continue;
        }
        stands_for.insert(&dependency.name, vec![dependency.name.clone()]);

        if let Some(held) = held {
            taken.extend(held.id.clone().map(|id| (id, place)));
            if held.is_ready() || scope.ignore_needs || !pass.subject.driver().orders_dependencies {
                let outputs = held
                    .live
                    .iter()
                    .map(|it| outputs_of(&pass.reads, &mut pass.findings, it))
                    .next();
                inputs.add_outputs(&dependency.name, outputs.transpose()?.unwrap_or_default());
            } else {
                unready.insert(&dependency.name, held);
            }
            continue;
        }
        if let Some((name, held)) = needs.iter().find_map(|name| unready.get_key_value(name)) {
            flow = worst(flow, Err(held.obstacle(&mut pass.findings, name, &dependency.name)));
            continue;
        }

        let link = Link { place, needs };
        let step = drive_dependency(pass, inputs, &link, &mut taken);
        if !pass.subject.driver().orders_dependencies && matches!(step, Err(Stop::Wait)) {
            links.push_back(link);
        }
        let at = Origin::Dependency { name: dependency.name.clone(), key: None };
        flow =
            worst(
                flow,
                step.map_err(|stop| {
                    if let Stop::Fatal(fault) = stop { fault.at(at).into() } else { stop }
                }),
            );
    }
    let ids = taken.keys().cloned().collect();
    let mut waiting = links.iter().filter_map(|link| declared.get(link.place));
    let backlog =
        waiting.any(may_read_outputs).then(|| Backlog { inputs: inputs.clone(), links, taken });
    pass.children.set_backlog(backlog);
    flow.map(|()| ids)
}

/// Asks at once what the walk would otherwise ask link by link, starting over for each answer:
/// about the children that have begun, and those beside us whose turn is next.
fn ask_ahead(Pass { subject, reads, children, .. }: &Pass, version: &PublishedVersion) -> Flow {
    let (mut due, pending): (Vec<_>, Vec<_>) =
        children.iter().filter(|it| !it.task).partition(|it| it.state != ChildState::Pending);
    let begun: BTreeSet<_> = due.iter().map(|record| &record.name).collect();
    let is_next = |it: &&ChildRecord| {
        it.namespace == subject.namespace() && it.needs.iter().all(|name| begun.contains(name))
    };
    due.extend(pending.into_iter().filter(is_next));

    let names: BTreeSet<_> = due.iter().map(|record| &record.name).collect();
    let asked = reads.question_count();
    // The walk deals with the answers, and with the failures.
    for record in &due {
        let _ = reads.instance(&record.namespace, &record.instance, record.ready_at.is_some());
    }
    for dependency in
        version.spec.dependencies.iter().filter(|it| !it.disabled && names.contains(&it.name))
    {
        let _ = reads.operator_version(&version.namespace, &dependency.version_name());
    }
    if reads.question_count() > asked { Err(Stop::Ask) } else { Ok(()) }
}

pub(crate) fn drive_dependency(
    pass: &mut Pass,
    inputs: &mut Inputs,
    &Link { place, ref needs }: &Link,
    taken: &mut Taken,
) -> Flow {
    let parent = inputs.version.clone();
    let Some(dependency) = parent.spec.dependencies.get(place) else { return Ok(()) };
    let may_start = (!pass.subject.driver().orders_dependencies && !may_read_outputs(dependency))
        || needs.iter().all(|name| inputs.context.deps.contains_key(name));
    if !may_start && names_read_outputs(dependency) {
        return Err(Stop::Wait);
    }
    let (own, held) = held::inputs_of(inputs, dependency, needs)?;
    pass.findings.hide_values(&held);
    let record = dependency_record(&pass.subject, &own, dependency, needs.clone())?;
    if *taken.entry(record.id()).or_insert(place) != place {
        let fault = Fault::new(
            reason::INVALID_SPEC,
            format!("two dependencies are both {:#}", record.id()),
        );
        return Err(fault.hint("give one another instanceName").into());
    }
    if !may_start {
        pass.children.declare(record, Some(place));
        return Err(Stop::Wait);
    }
    let version = wanted::child_version(&pass.reads, inputs, &dependency.version_name())?;
    let mut values =
        pass.parent().parameter_file(&own, &dependency.parameter_file, &record.id())?;
    for (name, value) in &dependency.parameters {
        own.pass_on(&mut values, name, value, || {
            origin(dependency, &format!("parameters.{name}"))
        })?;
    }
    chart_values::add_layers(&own, dependency, &mut values)?;

    let (patches, range, timeout) =
        (dependency.patches.clone(), dependency.version.clone(), dependency.timeout.clone());
    let policy = policy::hand_down(&pass.subject.spec().policy, dependency);
    let scope = pass.subject.spec().scope.within(&dependency.name).unwrap_or_default();
    let is_layered = !dependency.values_layers.is_empty();
    let wanted =
        Wanted { record, version, values, patches, policy, range, timeout, scope, is_layered };
    let child = readiness::ensure_child(pass, &own, &wanted, Some(place))?;
    let outputs = outputs_of(&pass.reads, &mut pass.findings, &child)?;
    inputs.add_outputs(&dependency.name, outputs);
    Ok(())
}

fn dependency_record(
    subject: &Subject,
    inputs: &Inputs,
    dependency: &Dependency,
    needs: Vec<String>,
) -> Result<ChildRecord, Fault> {
    let name = &dependency.name;
    let instance =
        match inputs.name(&dependency.instance_name, || origin(dependency, "instanceName"))? {
            given if !given.is_empty() => given,
            _ if dependency.shared => name.clone(),
            _ => format!("{}-{name}", subject.name()),
        };
    let namespace = inputs.name(&dependency.namespace, || origin(dependency, "namespace"))?;
    let namespace = if namespace.is_empty() { subject.namespace().into() } else { namespace };
    let record = build!(ChildRecord {
        name,
        namespace,
        instance,
        operator: &*dependency.package,
        shared: dependency.shared,
        needs
    });
    check_name(&record).map_err(|fault| fault.at(origin(dependency, "instanceName")))?;
    Ok(record)
}

/// For a plan that only reads its dependencies: their outputs as they last published them.
pub(crate) fn read_dependencies(
    reads: &Reads,
    children: &Children,
    findings: &mut Findings,
    inputs: &mut Inputs,
) -> Flow {
    let declared = inputs.version.spec.dependencies.iter();
    let on: BTreeSet<_> =
        declared.filter(|it| is_on(inputs, it) == Ok(true)).map(|it| it.name.clone()).collect();
    all(children.select(|record| !record.task && on.contains(&record.name)).into_iter().map(
        |record| {
            let child = reads.instance(&record.namespace, &record.instance, true)?;
            let child = child.ok_or_else(|| findings.wait(&record.id(), "it is missing"))?;
            let outputs = outputs_of(reads, findings, &child)?;
            inputs.add_outputs(&record.name, outputs);
            Ok(())
        },
    ))
    .map(drop)
}

fn outputs_of(reads: &Reads, findings: &mut Findings, child: &Instance) -> Flow<Values> {
    let Some(status) = &child.status else { return Ok(Values::default()) };
    let mut outputs = Values { texts: status.outputs.clone(), ..Values::default() };
    if !status.outputs_secret.is_empty() {
        let target = Target::core("Secret", child.namespace_name(), &status.outputs_secret);
        let secret = reads
            .content(&target)?
            .ok_or_else(|| findings.wait(&target.id, "it holds secret outputs, and is missing"))?;
        kadenz_object::entries(&secret.value)
            .into_iter()
            .for_each(|(name, text)| outputs.set(&name, text, true));
    }
    findings.hide_values(&outputs);
    Ok(outputs)
}

/// Notes the outputs that the package's own templates read, and tells whether they changed.
pub(crate) fn note_read_outputs(
    subject: &mut Subject,
    reads: &Reads,
    inputs: &Inputs,
) -> Flow<bool> {
    let read = if inputs.context.deps.is_empty() { BTreeMap::new() } else { inputs.read_outputs() };
    let key =
        if read.is_empty() || !inputs.has_secret_outputs() { None } else { Some(reads.key()?) };
    let hash = hash::short(key.as_ref().map(|key| key.as_slice()), &Vec::from_iter(&read));
    let hash = if read.is_empty() { String::new() } else { hash };
    let accepted = subject.accepted_mut();
    Ok(accepted
        .is_some_and(|accepted| std::mem::replace(&mut accepted.inputs, hash.clone()) != hash))
}
