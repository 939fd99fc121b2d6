//! Helm charts as packages. The `helm` program renders them; kadenz applies what it prints.

mod chart;
mod ignore;
mod integers;
mod render;
pub(crate) mod subcharts;
#[cfg(test)]
mod tests;
pub mod values;

use std::path::Path;
use std::sync::Arc;

use kadenz_api::{HelmSection, Parameter, ParameterType, Task, names, plan_name, task_kind};

use self::chart::Chart;
pub use self::render::{Definitions, Output, Renderer, Request, describe};
use crate::archive::{self, Budget};
use crate::error::shown;
use crate::location::Location;
use crate::{Error, Files, Package, files, logins, plain};

/// The entry of a package's files that holds its chart.
pub const CHART_FILE: &str = "chart.tgz";

/// Loads a chart that has all its subcharts, from a folder or an archive.
pub fn load(path: &Path) -> Result<Package, Error> {
    package(read(path)?, &shown(path))
}

/// The files that make up the chart at `location`, with `Chart.yaml` at their root.
pub(crate) fn files_at(location: &Location) -> Result<Files, Error> {
    match location {
        Location::Disk(path) => read(path),
        Location::Packed { .. } => {
            let listed = location.read(&[ignore::FILE])?.remove(ignore::FILE).unwrap_or_default();
            let rules = ignore::Rules::parse(&listed, &location.origin())?;
            let is_ignored = |name: &str| rules.excludes(name) || rules.ignores(name, true);
            own_files(location.read_without(&[""], is_ignored)?, &location.origin())
        }
    }
}

fn read(path: &Path) -> Result<Files, Error> {
    let origin = shown(path);
    if !path.is_dir() {
        return own_files(archive::read(&files::read_one(path)?, &origin)?, &origin);
    }
    let listed = path.join(ignore::FILE);
    let listed = if listed.exists() { files::read_one(&listed)? } else { Vec::new() };
    let rules = ignore::Rules::parse(&listed, &origin)?;
    let mut budget = Budget::default();
    let mut files = Files::new();
    for (name, file) in files::list(path, &|name, is_folder| !rules.ignores(name, is_folder))? {
        files.insert(name, files::read(&file, &mut budget)?);
    }
    own_files(files, &origin)
}

/// Whether `files` are a chart, at their root or in their only folder.
pub fn is_chart(files: &Files) -> bool {
    chart::root(files).is_some_and(|root| !files.contains_key(&format!("{root}operator.yaml")))
}

/// Loads a chart that is in memory. The same files give the same package, wherever they came from.
pub fn from_files(files: Files, origin: &str) -> Result<Package, Error> {
    package(own_files(files, origin)?, origin)
}

/// `files` without those that `.helmignore` lists, and with `Chart.yaml` at their root.
pub(crate) fn own_files(mut files: Files, origin: &str) -> Result<Files, Error> {
    // An archive has its chart in a folder. It was filtered when made, and Helm does not do so again.
    if files.contains_key(chart::METADATA) {
        let listed = files.get(ignore::FILE).map_or(&[][..], Vec::as_slice);
        let rules = ignore::Rules::parse(listed, origin)?;
        files.retain(|name, _| !rules.excludes(name));
    }
    Ok(chart::at_root(files))
}

/// The package of exactly these files.
pub(crate) fn package(mut files: Files, origin: &str) -> Result<Package, Error> {
    logins::remove(&mut files)?;
    let chart = Chart::read(files, origin)?;
    chart.check_installable()?;

    let mut package = plain::empty(&operator_name(&chart.name), origin);
    package.operator.description = kadenz_object::text(&chart.metadata, "/description").into();
    package.operator.url = kadenz_object::text(&chart.metadata, "/home").into();
    package.spec.version.clone_from(&chart.version);
    package.spec.app_version.clone_from(&chart.app_version);
    package.spec.parameters = vec![values_parameter()];
    add_plans(&mut package, &chart)?;
    Arc::make_mut(&mut package.files).insert(CHART_FILE.into(), chart.pack()?);
    Ok(package)
}

fn operator_name(chart: &str) -> String {
    let name = chart.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    name.trim_matches('-').to_owned()
}

fn values_parameter() -> Parameter {
    let mut parameter = Parameter::default();
    parameter.name = names::CHART_VALUES.into();
    parameter.description = "Values for the chart, over those of its values.yaml".into();
    parameter.value_type = Some(ParameterType::Map);
    parameter.required = Some(false);
    parameter.default = Some("{}".into());
    parameter
}

/// Gives the package one task for each section that its plans use.
///
/// Values can add hooks to any chart, so the steps for install, upgrade and test hooks are always
/// there. A `cleanup` plan is not, because it makes an uninstall depend on a render.
fn add_plans(package: &mut Package, chart: &Chart) -> Result<(), Error> {
    use HelmSection::{
        Crds, Main, PostDelete, PostInstall, PostUpgrade, PreDelete, PreInstall, PreUpgrade, Test,
    };
    let (crds, main) = (("crds", Crds), (plain::MAIN, Main));
    let upgrade = vec![crds, ("pre-upgrade", PreUpgrade), main, ("post-upgrade", PostUpgrade)];
    let mut plans = vec![
        (
            plan_name::DEPLOY,
            vec![crds, ("pre-install", PreInstall), main, ("post-install", PostInstall)],
        ),
        (plan_name::UPDATE, upgrade.clone()),
        (plan_name::UPGRADE, upgrade),
        ("test", vec![("test", Test)]),
    ];
    if chart.mentions(&["helm.sh/hook"])
        && chart.mentions(&["pre-delete", "post-delete", "preDelete", "postDelete"])
    {
        plans.push((
            plan_name::CLEANUP,
            vec![("pre-delete", PreDelete), main, ("post-delete", PostDelete)],
        ));
    }
    let definitions = chart.crds()?.fixed;
    let stored = (!definitions.is_empty()).then(|| plain::store(package, "crds", definitions));
    for (plan, mut sections) in plans {
        sections.retain(|(_, section)| *section != Crds || stored.is_some());
        for &(name, section) in &sections {
            if package.spec.task(name).is_none() {
                let mut task = Task::default();
                task.name = name.into();
                task.kind = task_kind::HELM.into();
                task.spec.section = Some(section);
                task.spec.resources.extend(stored.clone().filter(|_| section == Crds));
                package.spec.tasks.push(task);
            }
        }
        let phases = sections.iter().map(|(name, _)| plain::phase(name, name));
        package.spec.plans.insert(plan.into(), plain::serial(phases));
    }
    Ok(())
}
