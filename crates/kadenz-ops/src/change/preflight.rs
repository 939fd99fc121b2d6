//! Rehearses a proposal, and places the faults that it finds in the user's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kadenz_api::{Instance, ObjectId, reason};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{Depth, Effect, Fault, Origin, Rehearsal, Report, reasons};
use kadenz_object::Problem;
use kadenz_package::helm::{self, Renderer};
use kadenz_package::{Graph, Package, Part, Place, source};
use serde_json::json;

use super::proposal::Proposal;
use super::values::ValueChanges;
use crate::{Error, Result};

/// The cluster's state is at fault, and not the input.
const OF_THE_CLUSTER: [&str; 4] =
    [reason::CONFLICT, reason::IN_USE, reason::IMMUTABLE_FIELD, reason::RESTORE_INCOMPLETE];
/// Only a real run can tell.
const OF_THE_RUN: [&str; 5] = [
    reasons::DUMMY,
    reasons::FAILED_STATE,
    reason::DEPENDENCY_FAILED,
    reason::DEADLINE_EXCEEDED,
    reason::CANCELLED,
];

impl Proposal {
    /// Without a connection, the cluster is taken to be empty.
    pub async fn rehearse(&self, connection: Option<&Connection>, depth: Depth) -> Result<Report> {
        Ok(kadenz_driver::rehearse(connection, self.rehearsal(depth), !self.is_of_stack).await?)
    }

    pub fn rehearsal(&self, depth: Depth) -> Rehearsal {
        let mut rehearsal = Rehearsal::new(self.root.clone(), depth, Timestamp::now())
            .with_versions(self.versions());
        if let Some((name, values)) = &self.secret {
            rehearsal = rehearsal.with_secret(self.root.namespace_name(), name, values.clone());
        }
        rehearsal
    }

    /// Fails with every fault of the rehearsal that a run would be sure to meet.
    pub fn check(&self, report: &Report, values: Option<&ValueChanges>) -> Result {
        let namespace = self.root.namespace_name();
        let repeats = self.graph.iter().flat_map(|it| source::repeats_in(it.root(), namespace));
        let repeats: Vec<_> = repeats.collect();
        if !repeats.is_empty() {
            return Err(Error::Invalid(repeats));
        }

        let is = |reasons: &[&str], fault: &Fault| reasons.contains(&fault.reason.as_str());
        let faults: Vec<_> = report.faults.iter().filter(|(_, it)| !is(&OF_THE_RUN, it)).collect();
        let misnamed = misnamed(report);
        if faults.is_empty() && misnamed.is_empty() {
            return Ok(());
        }

        let is_input =
            !misnamed.is_empty() || faults.iter().any(|(_, fault)| !is(&OF_THE_CLUSTER, fault));
        let mut problems: Vec<_> =
            faults.iter().map(|(at, it)| self.place(at, it, values)).collect();
        problems.extend(misnamed);
        problems.dedup();
        Err(if is_input { Error::Invalid(problems) } else { Error::Failed(problems) })
    }

    /// Forgets the faults of child charts that a real run may not meet: by its turn, such a chart
    /// can look up what its dependencies have made, and has their real outputs.
    pub fn forget_doubtful_faults(&self, report: &mut Report) {
        let writes = |it: &kadenz_engine::Change| {
            matches!(it.effect, Effect::Write { .. }) && !it.target.id.is_instance()
        };
        let has_made_something = report.changes.iter().any(writes);

        let is_doubtful = |instance: &Instance, fault: &Fault| {
            let Some((graph, package)) = self.graph.as_ref().zip(self.package_of(instance)) else {
                return false;
            };
            let chart = package.files.get(helm::CHART_FILE);
            let may_look_up = |chart: &[u8]| Renderer::open(chart).is_ok_and(|it| it.may_look_up());
            instance.id() != self.root.id()
                && !fault.message.contains("parse error at")
                && !fault.message.contains(kadenz_object::size::OVER_THE_LIMIT)
                && !OF_THE_CLUSTER.contains(&fault.reason.as_str())
                && chart.is_some_and(|chart| may_read_outputs(graph, package) || may_look_up(chart))
        };
        report
            .faults
            .retain(|(instance, fault)| !(has_made_something && is_doubtful(instance, fault)));
    }

    /// Where the object that a change writes was written, or else the package that renders it.
    pub fn place_of_change(&self, report: &Report, id: &ObjectId) -> Option<Place> {
        let change = report.changes.iter().find(|change| change.target.id == *id)?;
        let package =
            self.package_of(report.instances.iter().find(|it| it.id() == change.instance)?)?;
        let written = source::place_of(package, &id.kind, &id.namespace, &id.name);
        Some(written.unwrap_or_else(|| package.place(&Part::Task(change.site.task.clone()))))
    }

    fn package_of(&self, instance: &Instance) -> Option<&Arc<Package>> {
        let versions = self.versions();
        let version = versions.iter().find(|it| it.name == instance.version_key().1)?;
        let mut packages = self.graph.as_ref()?.packages.iter();
        packages.find(|it| it.published.is_none() && it.spec.digest == version.spec.digest)
    }

    fn place(&self, instance: &Instance, fault: &Fault, values: Option<&ValueChanges>) -> Problem {
        let is_root = instance.name() == self.root.name()
            && instance.namespace_name() == self.root.namespace_name();
        let message = if is_root {
            fault.message.clone()
        } else {
            format!("{}: {}", instance.name(), fault.message)
        };

        let place = place_of(&fault.origin, self.package_of(instance), values.filter(|_| is_root));
        let mut problem = place.map_or_else(|| Problem::new(&message), |it| it.problem(&message));
        problem.hint.clone_from(&fault.hint);
        problem
    }
}

/// Whether an output may reach the values of `package`, also by way of its parents' parameters.
fn may_read_outputs(graph: &Graph, package: &Package) -> bool {
    let mut readers = BTreeSet::new();
    // Parents come first this way round.
    for parent in graph.packages.iter().rev() {
        let is_reader = readers.contains(&parent.version_name());
        for child in &parent.spec.dependencies {
            let given = json!(child).to_string();
            let is_templated = !child.parameter_file.is_empty();
            if is_templated || given.contains("Deps") || is_reader && given.contains("Params") {
                readers.insert(child.version_name());
            }
        }
    }
    readers.contains(&package.version_name())
}

/// The new objects whose names a server would refuse.
fn misnamed(report: &Report) -> Vec<Problem> {
    let certain = report.changes.iter().filter(|change| !change.guessed);
    let new = certain.filter(|change| matches!(change.effect, Effect::Write { exists: false, .. }));
    new.filter_map(|change| {
        let (id, instance) = (&change.target.id, &change.instance.name);
        let cause = source::check_name(&id.group, &id.kind, &id.name).err()?;
        let message =
            format!("{instance}: {} {:?} has an invalid name: it {cause}", id.kind, id.name);
        let mut problem = Problem::new(message);
        if id.name.contains(instance.as_str()) {
            problem.hint = Some("choose a shorter --instance, without dots".into());
        }
        Some(problem)
    })
    .collect()
}

fn place_of(
    origin: &Origin,
    package: Option<&Arc<Package>>,
    values: Option<&ValueChanges>,
) -> Option<Place> {
    let part = match origin.clone() {
        Origin::Unknown => return None,
        Origin::Template { file, line } => {
            let file = package.map_or_else(|| file.clone(), |it| it.template_file(&file));
            return Some(Place { file, line });
        }
        Origin::Parameter(name) => match values.filter(|it| it.parameters.contains_key(&name)) {
            Some(values) => return values.places.get(&name).cloned(),
            None => Part::Parameter(name),
        },
        Origin::Dependency { name, key: Some(key) } => Part::DependencyKey(name, key),
        Origin::Dependency { name, key: None } => Part::Dependency(name),
        Origin::Task(name) => Part::Task(name),
        Origin::Output(name) => Part::Output(name),
    };
    Some(package?.place(&part))
}
