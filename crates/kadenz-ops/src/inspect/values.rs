//! The merged values of one Instance, with the secret ones hidden, and the layer that set each.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::{Dependency, Instance, names};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, store, versions};
use kadenz_object::leaves::{self, Layer, Pointers, SecretLeaves};
use kadenz_object::redact::{HIDDEN, Redactor};
use kadenz_object::{PublishedVersion, yaml};
use kadenz_package::helm;
use serde_json::Value;

use super::KnownSecrets;
use crate::error::Refusal;
use crate::origins::Origins;
use crate::tree::fetch;
use crate::values_secret::Values;
use crate::{Result, values_secret};

/// What the user's own `parametersFrom` gives is not told apart further.
const REFERENCED: &str = "parametersFrom";

#[derive(Debug)]
pub struct MergedValues {
    /// A chart's values, or a package's parameters by name.
    pub values: Value,
    /// Each leaf's pointer, with the file or other layer that set it.
    pub origins: Vec<(String, String)>,
}

/// The values of the Instance `name`, which may be any part of a tree.
pub async fn read(
    connection: &Connection,
    name: &str,
    with_defaults: bool,
) -> Result<MergedValues> {
    let instance = fetch::instance(connection, name).await?;
    of(connection, &KnownSecrets::default(), instance, with_defaults).await
}

pub(super) async fn of(
    connection: &Connection,
    known: &KnownSecrets,
    mut instance: Instance,
    with_defaults: bool,
) -> Result<MergedValues> {
    store::hydrate(connection, &mut instance).await?;
    let version = version_of(connection, &instance).await?;
    let (given, redactor, giver) = tokio::try_join!(
        given(connection, &instance, &version),
        secrets_of(connection, known, &instance),
        Giver::of(connection, &instance),
    )?;

    let defaults = if with_defaults { defaults(&version) } else { Layer::default() };
    let Layer { mut values, secret, .. } = Layer::merged(&[defaults, given.layer.clone()]);
    drop_nulls(&mut values);

    let is_chart = version.spec.is_chart();
    let origin = |at: &str| match given.layer.values.pointer(at) {
        None if is_chart => "the chart's default".into(),
        None => "the package's default".into(),
        Some(_) if is_chart => given.origin(&giver, &format!("/{}{at}", names::CHART_VALUES)),
        Some(_) => given.origin(&giver, at),
    };
    let pointers: Vec<_> =
        leaves::of(&values).into_iter().map(|it| it.0).filter(|it| !it.is_empty()).collect();
    let origins =
        pointers.into_iter().map(|at| (origin(&at), at)).map(|(it, at)| (at, it)).collect();

    hide(&mut values, &secret, &redactor);
    Ok(MergedValues { values, origins })
}

async fn version_of(connection: &Connection, instance: &Instance) -> Result<PublishedVersion> {
    let (namespace, name) = instance.version_key();
    let missing = || Refusal::VersionMissing { instance: instance.into(), version: name.into() };
    Ok(versions::read(connection, namespace, name).await?.ok_or_else(missing)?)
}

/// The values that the spec sets.
struct Given {
    layer: Layer,
    /// Where the parameters came from that neither the spec nor its own Secret holds.
    others: Vec<(String, &'static str)>,
}

impl Given {
    /// `pointer` starts with the parameter.
    fn origin(&self, giver: &Giver, pointer: &str) -> String {
        let mut keys = leaves::keys(pointer);
        let name = keys.next().unwrap_or_default();
        match self.others.iter().find(|(other, _)| *other == name) {
            Some((_, origin)) => (*origin).into(),
            None => giver.origin(&name, pointer),
        }
    }
}

async fn given(
    connection: &Connection,
    instance: &Instance,
    version: &PublishedVersion,
) -> Result<Given> {
    let accepted = instance.status.as_ref().and_then(|it| it.accepted.clone()).unwrap_or_default();
    let mut stored = values_secret::read(connection, instance).await?.unwrap_or_default();
    let mut listed = SecretLeaves::among(&stored).0;
    stored.remove(SecretLeaves::KEY);
    let (mut plain, mut others) = (instance.spec.parameters.clone(), Vec::new());

    let is_chart = version.spec.is_chart();
    if is_chart && stored.is_empty() && plain.is_empty() && !accepted.helm.values_secret.is_empty()
    {
        let kept =
            store::read_values(connection, instance.namespace_name(), &accepted.helm.values_secret);
        stored = kept.await?.unwrap_or_default();
        others.push((names::CHART_VALUES.into(), "the Helm release that was taken over"));
    }
    // What a user gave a chart is stored as secret because some of it may be. As in a diff, it is
    // hidden where the chart's Secrets hold it.
    if is_chart && (instance.parent().is_none() || !others.is_empty()) {
        listed.entry(names::CHART_VALUES.into()).or_default();
    }

    if instance.spec.parameters_from.iter().any(|it| it.values_secret_of(instance.name()).is_none())
    {
        let open =
            accepted.parameters.into_iter().filter(|(name, _)| !accepted.defaulted.contains(name));
        for (name, text) in
            open.chain(accepted.secret_parameters.into_keys().map(|it| (it, HIDDEN.into())))
        {
            if !plain.contains_key(&name) && !stored.contains_key(&name) {
                others.push((name.clone(), REFERENCED));
                plain.insert(name, text);
            }
        }
    }

    Ok(Given { layer: layer_of(version, &stored, &plain, listed), others })
}

/// A chart's values, or a package's parameters. Those that are `stored` in a Secret are secret as a
/// whole, unless their secret leaves are `listed`.
pub(super) fn layer_of(
    version: &PublishedVersion,
    stored: &Values,
    plain: &Values,
    mut listed: BTreeMap<String, Pointers>,
) -> Layer {
    let mut layer = Layer::plain(Value::Object(Default::default()));
    let all = stored.iter().map(|it| (it, true)).chain(plain.iter().map(|it| (it, false)));
    for ((name, text), is_secret) in all {
        let (prefix, value) = (leaves::child("", name), typed(version, name, text));
        let whole = || leaves::of(&value).into_iter().map(|it| it.0).collect::<Pointers>();
        let known = listed.remove(name).filter(|_| value.is_object() || value.is_array());
        let secret = if is_secret { known.unwrap_or_else(whole) } else { Pointers::new() };
        layer.secret.extend(secret.iter().map(|at| format!("{prefix}{at}")));
        layer.values[name] = value;
    }
    if version.spec.is_chart() { chart_values(&layer) } else { layer }
}

fn chart_values(parameters: &Layer) -> Layer {
    let prefix = leaves::child("", names::CHART_VALUES);
    let secret = parameters.secret.iter().filter_map(|at| at.strip_prefix(&prefix)).map(Into::into);
    let values = Some(parameters.values[names::CHART_VALUES].clone()).filter(Value::is_object);
    Layer { values: values.unwrap_or_default(), secret: secret.collect(), ..Layer::default() }
}

/// A list or mapping as such, and any other parameter as its text.
fn typed(version: &PublishedVersion, name: &str, text: &str) -> Value {
    use kadenz_api::ParameterType::{Array, Map};
    let is_structure =
        version.spec.parameter(name).is_some_and(|it| matches!(it.kind(), Array | Map));
    yaml::value(text).ok().filter(|it| is_structure && !it.is_null()).unwrap_or_else(|| text.into())
}

fn defaults(version: &PublishedVersion) -> Layer {
    if let Some(chart) = version.files.get(helm::CHART_FILE) {
        return Layer::plain(helm::describe(chart).unwrap_or_default()["values"].take());
    }

    let mut layer = Layer::plain(Value::Object(Default::default()));
    for parameter in &version.spec.parameters {
        let Some(text) = &parameter.default else { continue };
        // A mapping that is given replaces the default, and is not merged with it.
        layer.values[&parameter.name] = text.as_str().into();
        layer.secret.extend(parameter.secret.then(|| leaves::child("", &parameter.name)));
    }
    layer
}

/// Knows the data of the Instance's Secrets, also of those that a failed run has not yet applied.
async fn secrets_of(
    connection: &Connection,
    known: &KnownSecrets,
    instance: &Instance,
) -> Result<Redactor> {
    let mut secrets = known.of(connection, &[Arc::new(instance.clone())]).await;
    if let Some((_, error)) = secrets.unread.pop() {
        return Err(error.into());
    }

    let mut redactor = Redactor::default();
    secrets.iter().for_each(|(_, secret)| redactor.add_object(secret));
    Ok(redactor)
}

/// A null has removed a default.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, it| !it.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

fn hide(values: &mut Value, secret: &Pointers, redactor: &Redactor) {
    let shown = |(at, leaf): (String, &Value)| {
        let text = leaves::text(leaf);
        let hidden = if secret.contains(&at) { HIDDEN.into() } else { redactor.redact(&text) };
        (hidden != text && !at.is_empty()).then_some((at, hidden))
    };
    for (at, hidden) in leaves::of(values).into_iter().filter_map(shown).collect::<Vec<_>>() {
        values.pointer_mut(&at).into_iter().for_each(|leaf| *leaf = hidden.as_str().into());
    }
}

/// Who wrote the Instance's spec.
enum Giver {
    User {
        origins: Origins,
        rollback_to: u32,
    },
    Parent {
        dependency: Box<Dependency>,
        layers: Vec<(String, Value)>,
    },
    /// A KudoOperator task, the users of a shared Instance, or a parent that cannot be read.
    Other(&'static str),
}

impl Giver {
    async fn of(connection: &Connection, instance: &Instance) -> Result<Self> {
        let sharing = kadenz_api::Sharing::of(instance);
        let user = sharing.users.first().filter(|_| !sharing.standalone);
        let Some((namespace, name)) =
            instance.parent().or(user.map(|it| (&*it.namespace, &*it.name)))
        else {
            return Ok(Self::User {
                origins: Origins::of(instance),
                rollback_to: instance.spec.request.rollback_to,
            });
        };
        let parent = match instances::get(connection, namespace, name).await {
            Err(error) if error.is_forbidden() => None,
            found => found?,
        };
        let Some(parent) = parent else { return Ok(Self::Other("its parent")) };

        let version = version_of(connection, &parent).await?;
        let mut records = parent.status.iter().flat_map(|status| &status.children);
        let record = records.find(|it| it.id() == instance.id() && !it.task);
        let declared = version
            .spec
            .dependencies
            .iter()
            .find(|it| record.is_some_and(|record| record.name == it.name));
        let Some(dependency) = declared else { return Ok(Self::Other("its parent")) };

        let layers = layers_of(&version, dependency);
        let layers = layers.map(|(origin, layer)| (origin.clone(), layer.values)).collect();
        Ok(Self::Parent { dependency: Box::new(dependency.clone()), layers })
    }

    fn origin(&self, parameter: &str, pointer: &str) -> String {
        match self {
            Self::Other(origin) => (*origin).into(),
            Self::User { rollback_to: revision @ 1.., .. } => format!("revision {revision}"),
            Self::User { origins, .. } => origins.get(pointer).unwrap_or("the command line").into(),
            Self::Parent { dependency, layers } => {
                let within =
                    pointer.strip_prefix(&leaves::child("", parameter)).unwrap_or_default();
                let layer = layers.iter().rfind(|(_, values)| sets(values, within));
                match (layer, dependency.origins.get(parameter)) {
                    (Some((origin, _)), _) | (None, Some(origin)) => origin.clone(),
                    _ if dependency.parameters.contains_key(parameter) => "operator.yaml".into(),
                    _ => format!("templates/{}", dependency.parameter_file),
                }
            }
        }
    }
}

/// The layers of a chart's values that a bundle gives, each with the file that it was written in.
pub(super) fn layers_of<'a>(
    bundle: &'a PublishedVersion,
    dependency: &'a Dependency,
) -> impl Iterator<Item = (&'a String, Layer)> {
    let inline = || dependency.parameters.get(names::CHART_VALUES).cloned().unwrap_or_default();
    dependency.values_layers.iter().map(move |layer| {
        let content = match &layer.values {
            Some(values) => Layer::plain(values.clone()),
            None if layer.file.is_empty() => Layer::plain(inline()),
            None => bundle.values_file(&layer.file).unwrap_or_default(),
        };
        (&layer.origin, content)
    })
}

/// Whether a layer has this leaf, or above it a template that may have rendered to a mapping.
fn sets(values: &Value, mut pointer: &str) -> bool {
    if values.pointer(pointer).is_some() {
        return true;
    }
    while let Some((above, _)) = pointer.rsplit_once('/') {
        if let Some(found) = values.pointer(above) {
            return found.as_str().is_some_and(|text| text.contains("{{"));
        }
        pointer = above;
    }
    false
}
