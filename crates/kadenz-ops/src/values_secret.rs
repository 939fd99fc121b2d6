//! The Secret in which kadenz keeps an Instance's secret values.
//!
//! It is one of the spec's `parametersFrom`, told from the user's own by its name. It never
//! changes: other values get another Secret, so the spec changes exactly when a value does.

use std::collections::BTreeMap;

use kadenz_api::{Instance, InstanceSpec};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store;

use crate::Result;

/// Parameter values by name.
pub type Values = BTreeMap<String, String>;

/// What the Instance's values Secret holds, if it has one.
pub async fn read(connection: &Connection, instance: &Instance) -> Result<Option<Values>> {
    let Some(secret) = name_in(instance.name(), &instance.spec) else { return Ok(None) };
    Ok(store::read_values(connection, instance.namespace_name(), secret).await?)
}

/// The values Secret that `spec` refers to.
pub fn name_in<'a>(instance: &str, spec: &'a InstanceSpec) -> Option<&'a str> {
    spec.parameters_from.iter().rev().find_map(|source| source.values_secret_of(instance))
}
