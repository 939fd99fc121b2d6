//! Lets the engine take over what KUDO left, before anything changes it.
//!
//! KUDO's status does not say which spec it speaks of. A new spec that was written first would be
//! taken for the one that is installed, and its plan would never run.

use kadenz_api::Instance;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::CrdError;
use kadenz_cluster::kudo;
use kadenz_driver::{HeadStart, Session, Update};
use kadenz_engine::is_left_by_kudo;

use super::control::Control;
use super::event::{Awaited, Event};
use crate::error::Unfinished;
use crate::{Error, Result};

/// Refuses while KUDO could still drive the Instance. A user who may not look relies on `init`.
pub async fn check_kudo_is_gone(connection: &Connection) -> Result {
    match kudo::remains(connection).await {
        Ok(remnants) if !remnants.is_empty() => Err(CrdError::KudoRemains(remnants).into()),
        Err(kube::Error::Api(status)) if status.code == 403 => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

/// Returns once the Instance's present spec is on record. It need not be ready.
pub async fn run(connection: &Connection, live: &Instance, control: &Control<'_>) -> Result {
    let name = live.name();
    control.emit(Event::Waiting(Awaited::Takeover));
    let mut session = Session::start(connection, live.clone(), HeadStart::default()).await?;

    let is_left = |session: &Session| session.root().is_some_and(|root| is_left_by_kudo(&root));
    let wait = async {
        while is_left(&session) && session.next().await? != Update::Settled {}
        Ok::<_, Error>(())
    };
    let waited = control.wait_for(wait).await;
    let left = session.root().filter(|root| is_left_by_kudo(root));
    control.wind_down(session.close()).await;

    waited.map_err(|why| {
        Error::interrupted(why, format!("{name} is not yet taken over from KUDO"))
    })??;
    let Some(left) = left else { return Ok(()) };
    let cause = left.stalled().map_or("it has come to rest", |stalled| &stalled.message);
    Err(Unfinished::NotTakenOver { instance: name.into(), cause: cause.into() }.into())
}
