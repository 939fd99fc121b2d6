//! Parameters and their groups: what must hold, and what is good style.

use std::collections::HashMap;
use std::str::FromStr;

use kadenz_api::Parameter;
use kadenz_object::Problem;
use kadenz_render::params;

use super::Report;
use crate::error::listed;
use crate::format::{Details, Presentation, TYPES, repeated};
use crate::{Package, Part};

/// An extra check that `--param-checks` asks for. It gives warnings only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StyleCheck {
    DisplayName,
    Hint,
    Description,
    Type,
    HasGroup,
    Groups,
    All,
}

impl FromStr for StyleCheck {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "display" => Self::DisplayName,
            "hint" => Self::Hint,
            "desc" => Self::Description,
            "type" => Self::Type,
            "hasgroup" => Self::HasGroup,
            "groups" => Self::Groups,
            "all" => Self::All,
            _ => return Err("expected display, hint, desc, type, hasgroup, groups or all"),
        })
    }
}

fn about(package: &Package, parameter: &Parameter, what: &str) -> Problem {
    package
        .place(&Part::Parameter(parameter.name.clone()))
        .problem(format!("parameter {} {what}", parameter.name))
}

fn about_group(package: &Package, name: &str, what: &str) -> Problem {
    package.place(&Part::Group(name.into())).problem(format!("group {name} {what}"))
}

pub(super) fn check(package: &Package, presentation: &Presentation, report: &mut Report) {
    let groups = presentation.groups.iter().map(|group| &group.name);
    let mut spellings = HashMap::new();
    for (parameter, details) in package.spec.parameters.iter().zip(&presentation.parameters) {
        let about = |what: &str| about(package, parameter, what);
        if let Some(other) = spellings.insert(parameter.name.to_lowercase(), &parameter.name) {
            report.errors.push(
                about(&format!("duplicates {other}")).hint("names must differ by more than case"),
            );
        }
        if !parameter.trigger.is_empty() && !package.spec.plans.contains_key(&parameter.trigger) {
            let plans = package.spec.plans.keys().map(String::as_str);
            let problem = about(&format!("triggers the undefined plan {}", parameter.trigger));
            report.errors.push(problem.suggesting(&parameter.trigger, plans));
        }
        if !details.group.is_empty() && !groups.clone().any(|name| *name == details.group) {
            let problem = about(&format!("is in the undefined group {}", details.group));
            report
                .errors
                .push(problem.suggesting(&details.group, groups.clone().map(String::as_str)));
        }
        report.errors.extend(faults(parameter, details).iter().map(|fault| about(fault)));
    }

    for name in repeated(groups.clone()) {
        report.errors.push(about_group(package, name, "is declared twice"));
    }
    for name in groups.filter(|name| name.contains('/')) {
        report.errors.push(about_group(package, name, "has '/' in its name"));
    }
}

/// What is wrong with a parameter by itself, each as the end of a sentence that starts with it.
fn faults(parameter: &Parameter, details: &Details) -> Vec<String> {
    let has_default = parameter.default.is_some();
    let rules = [
        (parameter.name.contains([';', ',']), "has ';' or ',' in its name"),
        (parameter.allowed.as_ref().is_some_and(Vec::is_empty), "has an empty enum"),
        (
            parameter.is_immutable() && !parameter.is_required() && !has_default,
            "is immutable and optional, so it needs a default",
        ),
        (
            details.advanced && parameter.is_required() && !has_default,
            "is advanced and required, so it needs a default",
        ),
    ];
    let mut faults: Vec<String> =
        rules.into_iter().filter(|(broken, _)| *broken).map(|(_, fault)| fault.into()).collect();
    if !details.kind.is_empty() && !TYPES.contains(&details.kind.as_str()) {
        faults.push(format!(
            "has the type {:?}, which is not one of {}",
            details.kind,
            listed(TYPES)
        ));
    }

    let invalid = |what: &str, text: &String| {
        let why = params::check_value(parameter, text).err()?;
        Some(format!("has {what} that is not valid: it {why}"))
    };
    faults.extend(parameter.default.iter().filter_map(|text| invalid("a default", text)));
    faults.extend(
        parameter.allowed.iter().flatten().filter_map(|text| invalid("an enum entry", text)),
    );
    faults
}

pub(super) fn check_style(
    package: &Package,
    presentation: &Presentation,
    checks: &[StyleCheck],
    report: &mut Report,
) {
    let asked = |check| checks.contains(&check) || checks.contains(&StyleCheck::All);
    for (parameter, details) in package.spec.parameters.iter().zip(&presentation.parameters) {
        let keys = [
            (StyleCheck::DisplayName, "displayName", &parameter.display_name),
            (StyleCheck::Hint, "hint", &details.hint),
            (StyleCheck::Description, "description", &parameter.description),
            (StyleCheck::Type, "type", &details.kind),
            (StyleCheck::HasGroup, "group", &details.group),
        ];
        let absent = keys.into_iter().filter(|(check, _, text)| asked(*check) && text.is_empty());
        report
            .warnings
            .extend(absent.map(|(_, key, _)| about(package, parameter, &format!("has no {key}"))));
    }
    for group in presentation.groups.iter().filter(|_| asked(StyleCheck::Groups)) {
        let rules = [
            (group.display_name.is_empty(), "has no displayName"),
            (group.description.is_empty(), "has no description"),
            (
                presentation.parameters.iter().all(|details| details.group != group.name),
                "has no parameters",
            ),
        ];
        let broken = rules.into_iter().filter(|(broken, _)| *broken);
        report.warnings.extend(broken.map(|(_, what)| about_group(package, &group.name, what)));
    }
}
