//! Checking, installing and upgrading the CRDs of kadenz.
//!
//! [`ensure`] writes nothing when the CRDs are current, never downgrades them, and touches nothing
//! while KUDO still runs. Several processes may call it at once.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kadenz_api::names::{API_VERSION, FIELD_MANAGER, GROUP, STACK_API_VERSION, annotation};
use kadenz_api::{FORMAT_REVISION, Stack};
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, CustomResourceExt};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::connect::Connection;
use crate::explain;
use crate::kudo::{self, Component};

const PLURALS: [&str; 3] = ["operators", "operatorversions", "instances"];
/// A field that Instances and OperatorVersions have only since the present format revision.
const NEWEST_FIELD: &str = "\"assumeReady\"";
const SETTLE_TIMEOUT: Duration = Duration::from_secs(30);

/// How a cluster's CRDs compare with those of this release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Missing,
    /// KUDO's own, an earlier release's, or an installation that is not finished.
    Older,
    Current,
    /// A later release installed them, with this format revision.
    Newer(u32),
    /// The resources are served, but this user may not read their CRDs.
    Forbidden,
}

#[derive(Debug, thiserror::Error)]
pub enum CrdError {
    #[error(
        "the cluster's CRDs have format revision {0}, and this kadenz knows only {FORMAT_REVISION}"
    )]
    Newer(u32),
    #[error("KUDO is still installed: {}", list(.0))]
    KudoRemains(Vec<Component>),
    #[error(
        "the cluster's CRDs are KUDO's or an older kadenz's, and this user may not upgrade them"
    )]
    OlderSchema,
    #[error("cannot install the CRDs: {}", explain(.0))]
    Forbidden(#[source] kube::Error),
    #[error("the CRD {0} is being deleted")]
    Terminating(String),
    #[error("the CRDs are still not served after {SETTLE_TIMEOUT:?}")]
    NotServed,
    #[error("cannot check or install the CRDs: {}", explain(.0))]
    Request(#[source] kube::Error),
}

fn list(components: &[Component]) -> String {
    components.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}

impl CrdError {
    /// What to try.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Newer(_) => "upgrade kadenz".into(),
            Self::KudoRemains(components) => {
                let commands: Vec<_> = components.iter().map(|it| it.command.as_str()).collect();
                let commands = commands.join("\n  ");
                format!(
                    "remove it, which leaves its Instances running, and try again:\n  {commands}"
                )
            }
            Self::OlderSchema | Self::Forbidden(_) => {
                "ask an administrator to run `kadenz init --crd-only` once".into()
            }
            Self::Terminating(_) => {
                "wait until it is gone; `kubectl get instances -A` shows what holds it".into()
            }
            Self::NotServed => "`kubectl describe crd instances.kudo.dev` says why".into(),
            Self::Request(_) => return None,
        })
    }
}

impl From<kube::Error> for CrdError {
    fn from(error: kube::Error) -> Self {
        if has_code(&error, 403) { Self::Forbidden(error) } else { Self::Request(error) }
    }
}

fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

/// The CRDs as one round of requests found them.
struct Installed {
    /// The CRDs that exist; `None` if this user may not read them.
    found: Option<Vec<ObjectMeta>>,
    /// Discovery lists all three resources, which it does only once they are Established.
    served: bool,
}

impl Installed {
    async fn read(connection: &Connection) -> kube::Result<Self> {
        let api = Api::<CustomResourceDefinition>::all(connection.client.clone());
        let names = PLURALS.map(|plural| format!("{plural}.{GROUP}"));
        let (found, discovery) = tokio::join!(
            try_join_all(names.iter().map(|name| api.get_metadata_opt(name))),
            connection.client.list_api_group_resources(API_VERSION),
        );

        let found = match found {
            Ok(found) => Some(found.into_iter().flatten().map(|crd| crd.metadata).collect()),
            Err(error) if has_code(&error, 403) => None,
            Err(error) => return Err(error),
        };
        let served = match discovery {
            Ok(list) => PLURALS.iter().all(|name| list.resources.iter().any(|it| it.name == *name)),
            Err(error) if has_code(&error, 404) => false,
            Err(error) => return Err(error),
        };
        Ok(Self { found, served })
    }

    fn state(&self) -> State {
        let Some(found) = &self.found else {
            return if self.served { State::Forbidden } else { State::Missing };
        };
        match found.iter().map(revision).max() {
            None => State::Missing,
            Some(newest) if newest > FORMAT_REVISION => State::Newer(newest),
            Some(_) if self.served && self.is_written() => State::Current,
            Some(_) => State::Older,
        }
    }

    fn existing(&self) -> impl Iterator<Item = &ObjectMeta> {
        self.found.iter().flatten()
    }

    fn is_written(&self) -> bool {
        self.existing().filter(|crd| revision(crd) == FORMAT_REVISION).count() == PLURALS.len()
    }
}

/// KUDO's CRDs have no revision, which counts as 0.
fn revision(crd: &ObjectMeta) -> u32 {
    let text = crd.annotations.as_ref().and_then(|all| all.get(annotation::FORMAT_REVISION));
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Compares the cluster's CRDs with ours, by their metadata alone.
pub async fn state(connection: &Connection) -> Result<State, CrdError> {
    Ok(Installed::read(connection).await?.state())
}

/// Installs or upgrades the CRDs if need be, and returns once they are served.
/// Gives the state in which it found them.
pub async fn ensure(connection: &Connection) -> Result<State, CrdError> {
    let deadline = Instant::now() + SETTLE_TIMEOUT;
    let mut installed = Installed::read(connection).await?;
    let first = installed.state();
    let upgrading = installed.existing().any(|crd| revision(crd) < FORMAT_REVISION);

    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(crd) = installed.existing().find(|crd| crd.deletion_timestamp.is_some()) {
            return Err(CrdError::Terminating(crd.name.clone().unwrap_or_default()));
        }
        match installed.state() {
            State::Newer(revision) => return Err(CrdError::Newer(revision)),
            State::Forbidden if serves_older_schema(connection).await => {
                return Err(CrdError::OlderSchema);
            }
            // Until the server has taken up the new schema, it drops our fields in silence.
            State::Current if upgrading && serves_older_schema(connection).await => {}
            State::Current | State::Forbidden => return Ok(first),
            State::Missing | State::Older if installed.is_written() => {}
            State::Missing | State::Older => install(connection, &installed).await?,
        }

        if Instant::now() > deadline {
            return Err(CrdError::NotServed);
        }
        // Discovery cannot be watched.
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_millis(250));
        installed = Installed::read(connection).await?;
    }
}

/// Whether the CRD of Stacks is as this release has it.
pub async fn has_stacks(connection: &Connection) -> Result<bool, CrdError> {
    let api = Api::<CustomResourceDefinition>::all(connection.client.clone());
    let found = api.get_metadata_opt(Stack::crd_name()).await?;
    Ok(found.is_some_and(|crd| revision(&crd.metadata) >= FORMAT_REVISION))
}

/// Installs or upgrades the CRD of Stacks if need be, and returns once it is served. Commands need
/// none, so [`ensure`] leaves it out.
pub async fn ensure_stacks(connection: &Connection) -> Result<(), CrdError> {
    let api = Api::<CustomResourceDefinition>::all(connection.client.clone());
    if !has_stacks(connection).await? {
        let manager = PatchParams::apply(FIELD_MANAGER).force();
        let crd = Patch::Apply(kadenz_api::stack_crd());
        api.patch_metadata(Stack::crd_name(), &manager, &crd).await?;
    }

    let deadline = Instant::now() + SETTLE_TIMEOUT;
    loop {
        match connection.client.list_api_group_resources(STACK_API_VERSION).await {
            Ok(list) if list.resources.iter().any(|it| it.name == "stacks") => return Ok(()),
            Err(error) if !has_code(&error, 404) => return Err(error.into()),
            _ if Instant::now() > deadline => return Err(CrdError::NotServed),
            // Discovery cannot be watched.
            _ => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}

/// Whether the published schema, which every user may read, is known to lack our fields.
async fn serves_older_schema(connection: &Connection) -> bool {
    let Ok(request) = http::Request::get(format!("/openapi/v3/apis/{API_VERSION}")).body(vec![])
    else {
        return false;
    };
    let Ok(schema) = connection.client.request::<Value>(request).await else { return false };
    ["Instance", "OperatorVersion"].iter().any(|kind| {
        let published = schema.pointer(&format!("/components/schemas/dev.kudo.v1beta1.{kind}"));
        published.is_some_and(|schema| !schema.to_string().contains(NEWEST_FIELD))
    })
}

async fn install(connection: &Connection, installed: &Installed) -> Result<(), CrdError> {
    let has_kudo_crds = installed.existing().any(|crd| revision(crd) == 0);
    if has_kudo_crds || installed.existing().next().is_none() {
        match kudo::remains(connection).await {
            Ok(components) if components.is_empty() => {}
            Ok(components) => return Err(CrdError::KudoRemains(components)),
            // With no CRDs, KUDO has nothing to drive.
            Err(error) if has_code(&error, 403) && !has_kudo_crds => {}
            Err(error) => return Err(error.into()),
        }
    }

    let api = &Api::<CustomResourceDefinition>::all(connection.client.clone());
    let writes = kadenz_api::crds().into_iter().map(|crd| async move {
        match write(api, crd, installed).await {
            // Someone else wrote it first; the next look shows what.
            Err(error) if has_code(&error, 409) => Ok(()),
            other => other,
        }
    });
    try_join_all(writes).await?;
    Ok(())
}

async fn write(
    api: &Api<CustomResourceDefinition>,
    mut crd: Value,
    installed: &Installed,
) -> kube::Result<()> {
    let name = crd["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let manager = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };

    if let Some(existing) = installed.existing().find(|crd| crd.name.as_ref() == Some(&name)) {
        if revision(existing) == FORMAT_REVISION {
            return Ok(());
        }
        // An apply replaces the list of versions whole, but cannot remove what another manager set.
        let reset = Patch::Merge(json!({
            "metadata": {
                "resourceVersion": existing.resource_version,
                "annotations": {"cert-manager.io/inject-ca-from": null},
            },
            "spec": {"conversion": {"strategy": "None", "webhook": null}},
        }));
        let reset = api.patch_metadata(&name, &manager, &reset).await?;
        crd["metadata"]["resourceVersion"] = json!(reset.metadata.resource_version);
        crd["spec"]["preserveUnknownFields"] = json!(false);
    }

    api.patch_metadata(&name, &manager.force(), &Patch::Apply(crd)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_that_marks_the_present_schema_is_in_it() {
        let marked =
            kadenz_api::crds().into_iter().filter(|crd| crd.to_string().contains(NEWEST_FIELD));
        assert_eq!(marked.count(), 2);
    }

    #[test]
    fn the_state_follows_from_revisions_and_discovery() {
        const NOW: u32 = FORMAT_REVISION;
        let crd = |revision: &u32| ObjectMeta {
            annotations: (*revision > 0)
                .then(|| [(annotation::FORMAT_REVISION.into(), revision.to_string())].into()),
            ..ObjectMeta::default()
        };
        for (revisions, served, state) in [
            (Some(&[][..]), false, State::Missing),
            (Some(&[0, 0, 0]), true, State::Older),
            (Some(&[NOW, NOW]), false, State::Older),
            (Some(&[NOW, NOW, NOW]), false, State::Older),
            (Some(&[NOW, NOW, NOW]), true, State::Current),
            (Some(&[0, NOW + 1]), false, State::Newer(NOW + 1)),
            (None, true, State::Forbidden),
            (None, false, State::Missing),
        ] {
            let found = revisions.map(|all| all.iter().map(crd).collect());
            assert_eq!(Installed { found, served }.state(), state, "{revisions:?}");
        }
    }
}
