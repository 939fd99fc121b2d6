//! How a package's parts read each other: `needs`, `when`, and the outputs under `Deps`.
//!
//! Reading a dependency's output adds the edge to it. Nothing is rendered, so every branch counts.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kadenz_api::{Dependency, Dialect, Parameter, ParameterType, ValuesLayer, parse_bool};
use kadenz_object::Problem;
use kadenz_render::references::{self, OutputReference, References};
use serde_json::Value;

use super::{order, passing};
use crate::error::listed;
use crate::format::Edge;
use crate::{Package, Part, Place};

/// Adds the inferred `needs` to a package, and gives its faults. A child that is not in `children`
/// is not looked into.
pub(super) fn connect(package: &mut Package, children: &BTreeMap<Edge, &Package>) -> Vec<Problem> {
    let mut wiring = Wiring {
        package,
        children,
        positions: package
            .spec
            .dependencies
            .iter()
            .enumerate()
            .map(|(index, child)| (child.name.as_str(), index))
            .collect(),
        parameters: package
            .spec
            .parameters
            .iter()
            .map(|parameter| (parameter.name.as_str(), parameter))
            .collect(),
        problems: passing::check(package, children),
    };

    let needs: Vec<_> =
        package.spec.dependencies.iter().map(|child| wiring.dependency(child)).collect();
    wiring.check_cycles(&needs);
    // As in KUDO, a template of a KUDO package is judged only when a plan renders it.
    if package.spec.dialect == Dialect::Kadenz {
        wiring.outputs();
        wiring.templates();
    }

    let problems = wiring.problems;
    package.spec.dependencies.iter_mut().zip(needs).for_each(|(child, needs)| child.needs = needs);
    problems
}

struct Wiring<'a> {
    package: &'a Package,
    children: &'a BTreeMap<Edge, &'a Package>,
    positions: HashMap<&'a str, usize>,
    parameters: HashMap<&'a str, &'a Parameter>,
    problems: Vec<Problem>,
}

impl Wiring<'_> {
    /// Checks one dependency, and gives all that it needs.
    fn dependency(&mut self, child: &Dependency) -> Vec<String> {
        let package = self.package;
        let at = |key: &str| package.place(&Part::DependencyKey(child.name.clone(), key.into()));
        self.check_switch(child, &at("when"));
        let mut needs = child.needs.clone();
        for name in &needs {
            if !self.positions.contains_key(name.as_str()) {
                self.unknown_dependency(name, &at("needs"));
            }
        }
        for (key, text) in [("namespace", &child.namespace), ("instanceName", &child.instance_name)]
        {
            needs.extend(self.value(&text.as_str().into(), Some(child), &at(key)));
        }
        for (name, value) in &child.parameters {
            needs.extend(self.value(value, Some(child), &at(&format!("parameters.{name}"))));
        }
        for (index, layer) in child.values_layers.iter().enumerate() {
            let place = at(&ValuesLayer::key(index));
            needs.extend(layer.values.iter().flat_map(|it| self.value(it, Some(child), &place)));
        }
        needs.extend(self.template(&child.parameter_file, Some(child)));
        let mut seen = HashSet::new();
        needs.retain(|name| seen.insert(name.clone()));
        needs
    }

    fn check_switch(&mut self, child: &Dependency, place: &Place) {
        let Some((name, _)) = child.switch() else { return };
        let is_boolean = |parameter: &Parameter| match parameter.value_type {
            None => parameter.default.as_deref().and_then(parse_bool).is_some(),
            kind => kind == Some(ParameterType::Boolean),
        };
        match self.parameters.get(name) {
            None => self.unknown_parameter(name, place),
            Some(parameter) if !is_boolean(parameter) => {
                let problem = place.problem(format!("`when` names {name}, which is not a boolean"));
                self.problems.push(problem.hint("give it `type: boolean` in params.yaml"));
            }
            Some(_) => {}
        }
    }

    fn check_cycles(&mut self, needs: &[Vec<String>]) {
        let edges = needs
            .iter()
            .enumerate()
            .flat_map(|(from, names)| names.iter().map(move |name| (from, name)));
        let edges =
            edges.filter_map(|(from, name)| Some((from, *self.positions.get(name.as_str())?)));
        let Err(cycle) = order::needed_first(needs.len(), edges) else { return };
        let members = cycle.iter().filter_map(|index| self.package.spec.dependencies.get(*index));
        let names: Vec<_> = members.map(|child| child.name.as_str()).collect();
        let place = self
            .package
            .place(&Part::Dependency(names.first().copied().unwrap_or_default().into()));
        let problem = place
            .problem(format!("the dependencies form a cycle: {}", order::shown(names.into_iter())));
        self.problems.push(
            problem.hint("each `needs`, and each output that is read, is an edge; remove one"),
        );
    }

    fn outputs(&mut self) {
        let package = self.package;
        for output in &package.spec.outputs {
            let source = output.from.iter().flat_map(|from| [&from.name, &from.namespace]);
            for text in output.value.iter().chain(source) {
                self.value(
                    &text.as_str().into(),
                    None,
                    &package.place(&Part::Output(output.name.clone())),
                );
            }
        }
    }

    fn templates(&mut self) {
        let spec = &self.package.spec;
        let by_tasks: BTreeSet<_> =
            spec.tasks.iter().flat_map(crate::format::templates_of).collect();
        by_tasks.into_iter().for_each(|name| _ = self.template(name, None));
    }

    /// Checks a value of `operator.yaml`, and gives the dependencies that it reads.
    fn value(&mut self, value: &Value, reader: Option<&Dependency>, place: &Place) -> Vec<String> {
        if value.as_str().is_some_and(|text| !text.contains("{{")) {
            return Vec::new();
        }
        match references::of_value(value) {
            Ok(found) => self.check(&found, reader, |_| place.clone()),
            Err(problem) => {
                self.problems
                    .push(Problem { hint: problem.hint, ..place.problem(problem.message) });
                Vec::new()
            }
        }
    }

    /// Checks a template, and gives the dependencies that it reads.
    fn template(&mut self, name: &str, reader: Option<&Dependency>) -> Vec<String> {
        let Some(text) = self.package.spec.templates.get(name) else { return Vec::new() };
        let file = self.package.template_file(name);
        match references::of(&file, text) {
            Ok(found) => {
                self.check(&found, reader, |line| Place { file: file.clone(), line: Some(line) })
            }
            Err(problem) => {
                self.problems.push(problem);
                Vec::new()
            }
        }
    }

    fn check(
        &mut self,
        found: &References,
        reader: Option<&Dependency>,
        at: impl Fn(usize) -> Place,
    ) -> Vec<String> {
        for (name, line) in &found.param_lines {
            if !self.parameters.contains_key(name.as_str()) {
                self.unknown_parameter(name, &at(*line));
            }
        }
        found
            .outputs
            .iter()
            .for_each(|reference| self.check_output(reference, reader, &at(reference.line)));
        found.outputs.iter().map(|reference| reference.dependency.clone()).collect()
    }

    fn check_output(
        &mut self,
        reference: &OutputReference,
        reader: Option<&Dependency>,
        place: &Place,
    ) {
        let name = &reference.dependency;
        let position = self.positions.get(name.as_str());
        let Some((&index, dependency)) =
            position.zip(position.and_then(|index| self.package.spec.dependencies.get(*index)))
        else {
            return self.unknown_dependency(name, place);
        };

        if dependency.disabled && !reference.guarded && !reader.is_some_and(|it| it.disabled) {
            let problem = place.problem(format!("Deps.{name} is read, but {name} is not enabled"));
            self.problems.push(
                problem.hint(format!("enable it, or put this inside {{{{#if Deps.{name}}}}}")),
            );
        }
        if let Some((switch, on)) = dependency.switch()
            && !(reference.guarded || on && reference.is_safe(switch))
            && reader.and_then(Dependency::switch) != dependency.switch()
        {
            let message =
                format!("Deps.{name} is read without a guard, but {switch} can switch {name} off");
            let hint = format!(
                "put it inside {{{{#if Deps.{name}}}}}, or give a dependency that reads it the same `when`"
            );
            self.problems.push(place.problem(message).hint(hint));
        }

        let (Some(output), Some(child)) =
            (&reference.output, self.children.get(&Edge::Dependency(index)))
        else {
            return;
        };
        let declared = child.spec.outputs.iter().map(|output| output.name.as_str());
        if !declared.clone().any(|known| known == output) {
            let problem = place.problem(format!(
                "Deps.{name}.{output} is read, but {} has no output {output}",
                child.title()
            ));
            let hint = format!(
                "its outputs: {}; `outputs` on the dependency adds one",
                listed(declared.clone())
            );
            self.problems.push(problem.hint(hint).suggesting(output, declared));
        }
    }

    fn unknown_dependency(&mut self, name: &str, place: &Place) {
        let known = self.package.spec.dependencies.iter().map(|child| child.name.as_str());
        let problem = place.problem(format!("{} has no dependency {name}", self.package.name()));
        let problem = problem.hint(format!("its dependencies: {}", listed(known.clone())));
        // Suggestions for thousands of faults would take quadratic time.
        self.problems.push(if self.problems.len() < 20 {
            problem.suggesting(name, known)
        } else {
            problem
        });
    }

    fn unknown_parameter(&mut self, name: &str, place: &Place) {
        let known = self.package.spec.parameters.iter().map(|parameter| parameter.name.as_str());
        let problem = place.problem(format!("{} has no parameter {name}", self.package.name()));
        self.problems.push(problem.hint("declare it in params.yaml").suggesting(name, known));
    }
}
