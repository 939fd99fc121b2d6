//! A package's `dependencies`. Each starts as soon as those that it needs are ready.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kadenz_api::{ChildRecord, ChildState, Dependency, Instance, ObjectId, build, reason};
use kadenz_object::{PublishedVersion, Target};

use super::wanted::check_name;
use super::{Wanted, graph};
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, all, worst};
use crate::values::{self, Values};
use crate::{Fault, Origin, reasons};

/// A dependency that is switched on: its place as written, and those that it waits for.
pub(crate) struct Link {
    place: usize,
    needs: Vec<String>,
}

/// The dependencies that a walk left waiting, in order, with the outputs that it had by its end.
pub(crate) struct Backlog {
    pub inputs: Inputs,
    pub links: VecDeque<Link>,
    pub taken: Taken,
}

/// The Instances that dependencies have named, each with the place of the first that did.
type Taken = BTreeMap<ObjectId, usize>;

fn names_read_outputs(dependency: &Dependency) -> bool {
    dependency.instance_name.contains("Deps") || dependency.namespace.contains("Deps")
}

fn may_read_outputs(dependency: &Dependency) -> bool {
    names_read_outputs(dependency)
        || !dependency.parameter_file.is_empty()
        || dependency.parameters.values().any(|it| it.to_string().contains("Deps"))
}

fn origin(dependency: &Dependency, key: &str) -> Origin {
    Origin::Dependency { name: dependency.name.clone(), key: Some(key.into()) }
}

fn is_on(inputs: &Inputs, dependency: &Dependency) -> Result<bool, Fault> {
    let Some((parameter, on)) = dependency.switch() else { return Ok(true) };
    inputs.switch(parameter).map(|value| value == on).map_err(|cause| {
        Fault::new(reasons::TOGGLE, format!("`when` of dependency {}: {cause}", dependency.name))
            .at(origin(dependency, "when"))
    })
}

impl Pass<'_> {
    /// Done when all are ready for their current specs. Adds their outputs to `inputs`, and gives
    /// their names.
    pub(crate) fn drive_dependencies(&mut self, inputs: &mut Inputs) -> Flow<BTreeSet<ObjectId>> {
        let release = inputs.release.clone();
        let declared = &release.spec.dependencies;
        self.ask_about_begun(&release)?;
        // For each dependency: itself, or if it is off, what it would have needed.
        let mut stands_for: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let (mut flow, mut taken, mut links) = (Ok(()), Taken::new(), VecDeque::new());
        for (place, dependency) in graph::in_order(declared)? {
            let needs =
                dependency.needs.iter().filter_map(|name| stands_for.get(name.as_str())).flatten();
            let needs = Vec::from_iter(needs.cloned().collect::<BTreeSet<_>>());
            if !is_on(inputs, dependency)? {
                stands_for.insert(&dependency.name, needs);
                continue;
            }
            stands_for.insert(&dependency.name, vec![dependency.name.clone()]);
            let link = Link { place, needs };
            let step = self.drive_dependency(inputs, &link, &mut taken);
            if self.rehearsing() && matches!(step, Err(Stop::Wait)) {
                links.push_back(link);
            }
            let at = Origin::Dependency { name: dependency.name.clone(), key: None };
            flow = worst(
                flow,
                step.map_err(|stop| {
                    if let Stop::Fatal(fault) = stop { fault.at(at).into() } else { stop }
                }),
            );
        }
        let ids = taken.keys().cloned().collect();
        let mut waiting = links.iter().filter_map(|link| declared.get(link.place));
        self.backlog =
            waiting.any(may_read_outputs).then(|| Backlog { inputs: inputs.clone(), links, taken });
        flow.map(|()| ids)
    }

    /// Asks at once what the walk would otherwise ask link by link, starting over for each answer.
    fn ask_about_begun(&mut self, release: &PublishedVersion) -> Flow {
        let begun = self.children.select(|it| !it.task && it.state != ChildState::Pending);
        let names: BTreeSet<_> = begun.iter().map(|record| &record.name).collect();
        let asked = self.asks.len();
        // The walk deals with the answers, and with the failures.
        for record in &begun {
            let _ = self.other(&record.namespace, &record.instance, record.ready_at.is_some());
        }
        for dependency in release.spec.dependencies.iter().filter(|it| names.contains(&it.name)) {
            let _ = self.release(&release.namespace, &dependency.version_name());
        }
        if self.asks.len() > asked { Err(Stop::Ask) } else { Ok(()) }
    }

    pub(crate) fn drive_dependency(
        &mut self,
        inputs: &mut Inputs,
        &Link { place, ref needs }: &Link,
        taken: &mut Taken,
    ) -> Flow {
        let parent = inputs.release.clone();
        let Some(dependency) = parent.spec.dependencies.get(place) else { return Ok(()) };
        // In a rehearsal only data has an order.
        let may_start = (self.rehearsing() && !may_read_outputs(dependency))
            || needs.iter().all(|name| inputs.context.deps.contains_key(name));
        if !may_start && names_read_outputs(dependency) {
            return Err(Stop::Wait);
        }
        let own = inputs.narrowed(needs);
        let record = self.dependency_record(&own, dependency, needs.clone())?;
        if *taken.entry(record.id()).or_insert(place) != place {
            let fault = Fault::new(
                reason::INVALID_SPEC,
                format!("two dependencies are both {:#}", record.id()),
            );
            return Err(fault.hint("give one another instanceName").into());
        }
        if !may_start {
            self.children.declare(record, Some(place));
            return Err(Stop::Wait);
        }
        let release = self.child_release(inputs, &dependency.version_name())?;
        let mut values = self.parameter_file(&own, &dependency.parameter_file, &record.id())?;
        for (name, value) in &dependency.parameters {
            let (text, secret) =
                own.value(value, || origin(dependency, &format!("parameters.{name}")))?;
            values.set(name, text, secret);
        }
        let (patches, range, timeout) =
            (dependency.patches.clone(), dependency.version.clone(), dependency.timeout.clone());
        let policy = super::policy::hand_down(&self.instance.spec.policy, dependency);
        let child = self.ensure_child(
            &own,
            &Wanted { record, release, values, patches, policy, range, timeout },
            Some(place),
        )?;
        let outputs = self.outputs_of(&child)?;
        inputs.add_outputs(&dependency.name, outputs);
        Ok(())
    }

    fn dependency_record(
        &self,
        inputs: &Inputs,
        dependency: &Dependency,
        needs: Vec<String>,
    ) -> Result<ChildRecord, Fault> {
        let name = &dependency.name;
        let instance =
            match inputs.name(&dependency.instance_name, || origin(dependency, "instanceName"))? {
                given if !given.is_empty() => given,
                _ if dependency.shared => name.clone(),
                _ => format!("{}-{name}", self.name()),
            };
        let namespace = inputs.name(&dependency.namespace, || origin(dependency, "namespace"))?;
        let namespace = if namespace.is_empty() { self.namespace().into() } else { namespace };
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
    pub(crate) fn read_dependencies(&mut self, inputs: &mut Inputs) -> Flow {
        let declared = inputs.release.spec.dependencies.iter();
        let on: BTreeSet<_> =
            declared.filter(|it| is_on(inputs, it) == Ok(true)).map(|it| it.name.clone()).collect();
        all(self
            .children
            .select(|record| !record.task && on.contains(&record.name))
            .into_iter()
            .map(|record| {
                let child = self.other(&record.namespace, &record.instance, true)?;
                let child = child.ok_or_else(|| self.wait(&record.id(), "it is missing"))?;
                let outputs = self.outputs_of(&child)?;
                inputs.add_outputs(&record.name, outputs);
                Ok(())
            }))
        .map(drop)
    }

    fn outputs_of(&mut self, child: &Instance) -> Flow<Values> {
        let Some(status) = &child.status else { return Ok(Values::default()) };
        let mut outputs = Values { texts: status.outputs.clone(), ..Values::default() };
        if !status.outputs_secret.is_empty() {
            let target = Target::core("Secret", child.namespace_name(), &status.outputs_secret);
            let secret = self
                .content(&target)?
                .ok_or_else(|| self.wait(&target.id, "it holds secret outputs, and is missing"))?;
            values::entries(&secret.value)
                .into_iter()
                .for_each(|(name, text)| outputs.set(&name, text, true));
        }
        self.learn(&outputs);
        Ok(outputs)
    }
}
