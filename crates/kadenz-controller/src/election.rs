//! Becoming the one leader of a share of the Instances.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lease::{self, Claim, Held, Share};
use kadenz_cluster::{Error, Result, objects};
use kadenz_object::Target;
use serde_json::json;

use crate::Options;
use crate::probes::Probes;

const RETRY: Duration = Duration::from_secs(1);

/// Stands by until this process holds the Lease of its share.
pub async fn campaign(connection: &Connection, options: &Options, probes: &Probes) -> Result<Held> {
    let claim = Claim::controller(&options.share, &options.identity);
    loop {
        let waiting = |leader: &str| {
            tracing::info!(leader, "standing by");
            probes.set_ready();
        };
        let error = match lease::acquire(connection, claim.clone(), waiting).await {
            // Of two that overlap, the one that takes its Lease second sees the first.
            Ok(held) => match check_alone(connection, &options.share).await {
                Ok(()) => return Ok(held),
                Err(error) => {
                    held.release().await;
                    tracing::warn!("standing by: {error}");
                    probes.set_ready();
                    // Two that started together must not try together again.
                    let spread = jiff::Timestamp::now().subsec_nanosecond().unsigned_abs();
                    tokio::time::sleep(Duration::new(4, spread)).await;
                    continue;
                }
            },
            Err(error) if error.is_namespace_gone() && error.is_not_found() => {
                match make_namespace(connection).await {
                    Ok(()) => continue,
                    Err(error) => error,
                }
            }
            Err(error) => error,
        };

        // A refusal at the start is a mistake in the setup. Later on, it is a server that is starting.
        if !error.is_transient() && !probes.is_ready() {
            let hint = format!(
                "`kadenz init` makes the namespace {SYSTEM_NAMESPACE}, and gives a controller its rights"
            );
            return Err(error.context("cannot take the controller's Lease").hint(hint));
        }
        tracing::warn!("cannot take the controller's Lease: {error}");
        tokio::time::sleep(RETRY).await;
    }
}

async fn check_alone(connection: &Connection, share: &Share) -> Result<()> {
    match lease::rival(connection, share).await? {
        Some(other) => {
            Err(Error::refusal(format!("the controller {other} serves some of the same Instances")))
        }
        None => Ok(()),
    }
}

async fn make_namespace(connection: &Connection) -> Result<()> {
    let metadata = ObjectMeta { name: Some(SYSTEM_NAMESPACE.into()), ..ObjectMeta::default() };
    let namespace = json!(Namespace { metadata, ..Namespace::default() });
    let target = Target::core("Namespace", "", SYSTEM_NAMESPACE);
    match objects::create(connection, &target, &namespace, false).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
