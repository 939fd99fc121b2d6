//! Which outputs each part of a bundle reads from its siblings.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{Dependency, Instance, OperatorVersionSpec};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{Result, objects, versions};
use kadenz_render::references::{self, References};
use serde_json::Value;

/// The names of the outputs, by the names of the dependency that reads and of the one that gives.
/// A set is empty where all outputs are passed at once. A mere `needs` has no entry.
pub type Wiring = BTreeMap<(String, String), BTreeSet<String>>;

/// It is the same for every Instance of an OperatorVersion.
pub async fn read(connection: &Connection, bundle: &Instance) -> Result<Option<Wiring>> {
    let (namespace, name) = bundle.version_key();
    let version = objects::get(connection, &versions::target(namespace, name)).await?;
    version.map(|version| Ok(of(&versions::spec_of(&version)?))).transpose()
}

fn of(spec: &OperatorVersionSpec) -> Wiring {
    let mut wiring = Wiring::new();
    for reader in &spec.dependencies {
        for output in read_by(spec, reader).flat_map(|found| found.outputs) {
            let outputs = wiring.entry((reader.name.clone(), output.dependency)).or_default();
            outputs.extend(output.output);
        }
    }
    wiring
}

/// The templates were checked when the package was loaded.
fn read_by(spec: &OperatorVersionSpec, reader: &Dependency) -> impl Iterator<Item = References> {
    let names = [&reader.namespace, &reader.instance_name].map(|it| Value::from(it.as_str()));
    let layers = reader.values_layers.iter().filter_map(|layer| layer.values.clone());
    let values = names.into_iter().chain(reader.parameters.values().cloned()).chain(layers);

    let file = spec.templates.get_key_value(&reader.parameter_file);
    let in_file = file.map(|(name, text)| references::of(name, text));
    values.map(|value| references::of_value(&value)).chain(in_file).flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_output_counts_wherever_it_is_read_and_an_order_alone_does_not() {
        let spec = json!({
            "templates": {"p.yaml.hbs": "A: {{Deps.queue.url}}"},
            "dependencies": [{
                "name": "app", "needs": ["db", "cache", "queue"], "parameterFile": "p.yaml.hbs",
                "parameters": {"DB": {"host": "{{Deps.db.host}}"}},
                "valuesLayers": [{"values": {"password": "{{Deps.db.password}}"}}],
            }],
        });
        let wiring = of(&serde_json::from_value(spec).unwrap());
        let found = wiring.iter().map(|((reader, giver), it)| format!("{reader} {giver} {it:?}"));
        assert_eq!(
            Vec::from_iter(found),
            [r#"app db {"host", "password"}"#, r#"app queue {"url"}"#]
        );
    }
}
