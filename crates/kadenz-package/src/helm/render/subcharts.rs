//! Which subcharts the values turn on, and so whose `crds/` are installed.
//!
//! Conditions, tags and aliases are Helm's to judge. It renders an outline of the chart, in which
//! each subchart keeps its metadata and values, and has one template that only names it.

use std::collections::BTreeSet;

use kadenz_object::{Compact, Problem, text};
use serde_json::Value;

use super::{Request, as_problem, program};
use crate::helm::chart::{Chart, METADATA};
use crate::plain::identity;
use crate::{Files, HostEnv};

/// The CRDs of the subcharts that are on, apart from those in `fixed`.
pub(super) fn switched_on(
    chart: &Chart,
    fixed: &[Compact],
    request: &Request,
    host: &HostEnv,
) -> Result<Vec<Value>, Problem> {
    let (mut files, mut charts) = (Files::new(), Vec::new());
    outline(chart, "", &mut files, &mut charts);
    let outlined = Chart::read(files, &chart.name).map_err(as_problem)?;
    let request = Request { kubeconfig: None, ..request.clone() };
    let named = program::template(outlined, &request, false, host)?;
    let on: BTreeSet<usize> =
        named.iter().filter_map(|(_, it)| text(it, "/metadata/name").parse().ok()).collect();

    // Of two definitions with one name, Helm creates the first.
    let id = |object: &Value| identity(object).map(str::to_owned);
    let mut seen: BTreeSet<_> = fixed.iter().map(|crd| id(crd)).collect();
    let mut crds = Vec::new();
    for subchart in on.into_iter().filter(|place| *place > 0).filter_map(|it| charts.get(it)) {
        let objects = subchart.crds().map_err(as_problem)?.fixed.into_iter().map(|it| it.object);
        crds.extend(objects.filter(|object| seen.insert(id(object))).map(Compact::into_whole));
    }
    Ok(crds)
}

/// Each chart's template gives its place in `charts`.
fn outline<'a>(chart: &'a Chart, folder: &str, files: &mut Files, charts: &mut Vec<&'a Chart>) {
    for name in [METADATA, "requirements.yaml", "values.yaml"] {
        files.extend(chart.files.get(name).map(|bytes| (format!("{folder}{name}"), bytes.clone())));
    }
    let template = format!("apiVersion: v1\nkind: Chart\nmetadata:\n  name: '{}'\n", charts.len());
    files.insert(format!("{folder}templates/on.yaml"), template.into_bytes());
    charts.push(chart);
    for (place, subchart) in chart.subcharts.iter().enumerate() {
        outline(subchart, &format!("{folder}charts/c{place}/"), files, charts);
    }
}
