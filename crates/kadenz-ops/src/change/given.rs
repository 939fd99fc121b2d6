//! Compares the values that a change gives with those that an Instance has. Pure.

use kadenz_api::{OperatorVersionSpec, names};
use kadenz_object::leaves::{self, SecretLeaves};
use kadenz_object::yaml;
use kadenz_package::helm;
use serde_json::{Map, Value};

use super::spec::SpecBuilder;
use super::values::ValueChanges;
use crate::origins::Origins;

/// All the values of a spec, by parameter. A chart's are a mapping, and any other is its text.
fn in_force(builder: &SpecBuilder, package: &OperatorVersionSpec) -> Value {
    let all = builder.spec.parameters.iter().chain(&builder.secrets);
    let value = |(name, text): (&String, &String)| match package.is_chart() {
        true => (name.clone(), yaml::value(text).unwrap_or_default()),
        false => (name.clone(), text.as_str().into()),
    };
    all.filter(|(name, _)| *name != SecretLeaves::KEY).map(value).collect::<Map<_, _>>().into()
}

/// What a change says of single values.
struct Given<'a> {
    changes: &'a ValueChanges,
    /// What `--set` and `--set-string` give.
    flags: Value,
}

impl<'a> Given<'a> {
    fn new(changes: &'a ValueChanges) -> Self {
        let flags = helm::values::combine(Value::Null, &[], &changes.sets, &changes.set_strings);
        Self { changes, flags: flags.unwrap_or_default() }
    }

    /// `None` if the leaf is not given, and `Some(None)` if a flag gives it.
    fn origin(&self, pointer: &str) -> Option<Option<&'a str>> {
        if let Some(at) = pointer.strip_prefix(&leaves::child("", names::CHART_VALUES)) {
            let has = |values: &Value| !at.is_empty() && values.pointer(at).is_some();
            if has(&self.flags) {
                return Some(None);
            }
            if let Some((file, _)) = self.changes.files.iter().rfind(|(_, it)| has(&it.values)) {
                return Some(Some(file));
            }
        }
        let is_its = |name: &&String| pointer.split('/').nth(1) == leaves::child("", name).get(1..);
        let name = self.changes.parameters.keys().find(is_its)?;
        Some(self.changes.origins.get(name).map(String::as_str))
    }
}

/// The origins of the values in `builder`, which has taken the `changes`.
pub fn origins(
    builder: &SpecBuilder,
    package: &OperatorVersionSpec,
    changes: &ValueChanges,
    earlier: &Origins,
) -> Origins {
    let given = Given::new(changes);
    let origin = |at: &str| given.origin(at).unwrap_or_else(|| earlier.get(at)).map(String::from);
    Origins::collect("", &in_force(builder, package), &origin)
}

/// The names of the values in `builder` that the `changes`, which it has taken, did not give.
pub fn not_given(
    builder: &SpecBuilder,
    package: &OperatorVersionSpec,
    changes: &ValueChanges,
) -> Vec<String> {
    let (given, values) = (Given::new(changes), in_force(builder, package));
    let leaves = leaves::of(&values).into_iter().filter(|(at, _)| given.origin(at).is_none());
    let skipped = usize::from(package.is_chart());
    let name = |(at, _): (String, _)| leaves::keys(&at).skip(skipped).collect::<Vec<_>>().join(".");
    leaves.map(name).filter(|name| !name.is_empty()).collect()
}
