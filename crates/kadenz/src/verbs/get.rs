//! `kadenz get`: the Instances, Operators and OperatorVersions of a cluster.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use kadenz_api::{Instance, Operator, OperatorVersion};
use kadenz_ops::inspect::plans;
use kadenz_ops::inspect::resources::{self, Request, Resources};
use kadenz_ops::tree::State;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use crate::failure::Result;
use crate::format::Format;
use crate::global::Global;
use crate::output;
use crate::tree::view;

/// List Instances, Operators or OperatorVersions, or show the values of an Instance
#[derive(Debug, clap::Args)]
pub struct Args {
    #[arg(default_value = "instances")]
    what: What,

    /// List every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Print the resources themselves, as a List, or the values as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    values: super::get_values::Args,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum What {
    #[value(alias = "instance")]
    Instances,
    #[value(alias = "operator")]
    Operators,
    #[value(alias = "operatorversion")]
    Operatorversions,
    All,
    /// The merged values of one Instance, with the secret ones hidden
    Values,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        if self.what == What::Values {
            return self.values.run(global, self.output).await;
        }
        self.values.refuse_any()?;

        let connection = global.connect().await?;
        let Resources { operators, versions, instances } =
            resources::list(&connection, self.request()).await?;

        if let Some(format) = self.output {
            let mut items: Vec<Value> = operators.iter().map(|it| json!(it)).collect();
            items.extend(versions.iter().map(|it| json!(it)));
            items.extend(instances.iter().map(|it| json!(it)));
            return format.print(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
        }

        let entries = entries(&operators, &versions, &instances, self.what);
        if entries.is_empty() {
            let place = match self.all_namespaces {
                true => "any namespace".into(),
                false => format!("namespace {}", connection.namespace),
            };
            output::note(format!("Nothing was found in {place}."));
        } else {
            output::write(table(&entries, self.what, self.all_namespaces, Timestamp::now()));
        }
        Ok(())
    }

    fn request(&self) -> Request {
        let wants = |kind| self.what == kind || self.what == What::All;
        Request {
            operators: wants(What::Operators),
            versions: wants(What::Operatorversions),
            instances: wants(What::Instances),
            all_namespaces: self.all_namespaces,
        }
    }
}

/// Kind, namespace and name.
type Key<'a> = (&'static str, &'a str, &'a str);

struct Entry<'a> {
    key: Key<'a>,
    /// What it is drawn beneath.
    above: Option<Key<'a>>,
    cells: Vec<String>,
    created: Option<Timestamp>,
}

fn entry<'a>(
    kind: &'static str,
    meta: &'a ObjectMeta,
    above: Option<Key<'a>>,
    cells: Vec<String>,
) -> Entry<'a> {
    let text = |field: &'a Option<String>| field.as_deref().unwrap_or_default();
    let created = meta.creation_timestamp.as_ref().map(|time| time.0);
    Entry { key: (kind, text(&meta.namespace), text(&meta.name)), above, cells, created }
}

fn entries<'a>(
    operators: &'a [Operator],
    versions: &'a [OperatorVersion],
    instances: &'a [Instance],
    what: What,
) -> Vec<Entry<'a>> {
    let is_all = what == What::All;

    let operators = operators.iter().map(|operator| {
        let about = operator.spec.description.lines().next().unwrap_or_default();
        let cells =
            if is_all { vec!["Operator".into(), String::new()] } else { vec![about.into()] };
        entry("Operator", &operator.metadata, None, cells)
    });

    let versions = versions.iter().map(|version| {
        let (spec, namespace) = (&version.spec, version.metadata.namespace.as_deref());
        let above = ("Operator", namespace.unwrap_or_default(), spec.operator.name.as_str());
        let cells = match is_all {
            true => vec!["OperatorVersion".into(), String::new()],
            false => {
                vec![spec.operator.name.clone(), spec.version.clone(), spec.app_version.clone()]
            }
        };
        entry("OperatorVersion", &version.metadata, Some(above), cells)
    });

    let instances = instances.iter().map(|instance| {
        let state = State::of_instance(instance).as_str().to_owned();
        if is_all {
            let (namespace, version) = instance.version_key();
            let above = Some(("OperatorVersion", namespace, version));
            return entry("Instance", &instance.metadata, above, vec!["Instance".into(), state]);
        }

        let status = instance.status.as_ref();
        let (operator, version) = match status.and_then(|status| status.accepted.as_ref()) {
            Some(accepted) => (accepted.operator.clone(), accepted.version.clone()),
            None => (instance.version_key().1.into(), String::new()),
        };
        let plan = status.and_then(plans::latest);
        let (plan, progress) =
            plan.map(|(name, it)| (name.into(), it.status.to_string())).unwrap_or_default();
        let above = instance.parent().map(|(namespace, name)| ("Instance", namespace, name));
        entry("Instance", &instance.metadata, above, vec![operator, version, plan, progress, state])
    });

    operators.chain(versions).chain(instances).collect()
}

fn table(entries: &[Entry], what: What, with_namespace: bool, now: Timestamp) -> String {
    let places: HashMap<_, _> = entries.iter().enumerate().map(|(at, it)| (it.key, at)).collect();
    let above = |at: usize| entries[at].above.and_then(|key| places.get(&key).copied());
    let mut below = vec![Vec::new(); entries.len()];
    (0..entries.len())
        .filter_map(|at| Some((above(at)?, at)))
        .for_each(|(up, at)| below[up].push(at));

    let (mut rows, mut drawn) = (Vec::new(), HashSet::new());
    // Entries that name each other as parents have no top, and come last.
    let tops = (0..entries.len()).filter(|&at| above(at).is_none()).chain(0..entries.len());
    for top in tops {
        if drawn.contains(&top) {
            continue;
        }
        for row in view::outline(top, |at| below[at].iter().map(|&it| (it, it == top)).collect()) {
            let entry = &entries[row.place];
            if drawn.insert(row.place) {
                let namespace = with_namespace.then(|| entry.key.1.to_owned());
                let mut cells: Vec<_> = namespace.into_iter().collect();
                cells.push(format!("{}{}", row.prefix, entry.key.2));
                cells.extend(entry.cells.iter().cloned());
                cells.push(entry.created.map(|time| view::elapsed(time, now)).unwrap_or_default());
                rows.push(cells);
            }
        }
    }

    let columns: &[&str] = match what {
        What::Instances => &["OPERATOR", "VERSION", "PLAN", "STATUS", "STATE"],
        What::Operators => &["DESCRIPTION"],
        What::Operatorversions => &["OPERATOR", "VERSION", "APP VERSION"],
        What::All | What::Values => &["KIND", "STATE"],
    };
    let lead: &[&str] = if with_namespace { &["NAMESPACE", "NAME"] } else { &["NAME"] };
    output::table(&[lead, columns, &["AGE"]].concat(), rows)
}

#[cfg(test)]
mod tests {
    use kadenz_api::names::annotation;

    use super::*;
    use crate::tree::samples::{at, ready};

    #[test]
    fn children_are_drawn_under_their_parents_and_none_is_lost() {
        let parents = [("a", "gone"), ("b", "c"), ("c", "a"), ("x", "y"), ("y", "x")];
        let instances = parents.map(|(name, parent)| {
            let mut instance = ready(name);
            let annotations = [(annotation::PARENT.into(), format!("default/{parent}"))];
            instance.metadata.annotations = Some(annotations.into());
            instance
        });
        let text =
            table(&entries(&[], &[], &instances, What::Instances), What::Instances, false, at(0));
        let names: Vec<_> =
            text.lines().map(|line| line.chars().take(8).collect::<String>()).collect();
        let names: Vec<_> = names.iter().map(|name| name.trim_end()).collect();
        assert_eq!(names, ["NAME", "a", "└─ c", "   └─ b", "x", "└─ y"]);
    }
}
