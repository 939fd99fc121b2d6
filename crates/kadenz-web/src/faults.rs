//! Looks behind the trees of the overview that are still running.
//!
//! To its Instance, a crash loop is a wait like any other. Only the pods tell the two apart.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kadenz_api::ObjectId;
use kadenz_ops::inspect::why;
use kadenz_ops::live::{Changes, Fleet, Reach};
use kadenz_ops::tree::{State, Tree};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::App;
use crate::details::Detail;

/// Each tree costs a dozen requests or more.
const MOST_TREES: usize = 12;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// The first fault that was found in a tree, by its root.
pub type Faults = BTreeMap<ObjectId, String>;

pub async fn keep_current(app: &App, faults: &watch::Sender<Faults>) {
    let (mut fleet, mut changes) = (app.watcher.subscribe(), Changes::new(&app.connection));
    loop {
        let (began, trees) = (Instant::now(), suspects(&fleet.borrow_and_update()));
        let (mut found, mut sources) = (Faults::new(), Vec::new());
        for tree in &trees {
            let explained =
                why::explain_redacted(&app.connection, &app.secrets, tree, Timestamp::now());
            let (explanation, read) = Box::pin(explained).await;
            let mut findings = explanation.causes.into_iter().flat_map(|cause| cause.findings);
            let fault = findings.find(|finding| finding.is_fault);
            found.extend(fault.map(|fault| (tree.root().id.clone(), fault.message)));
            sources.extend(read);
        }
        faults.send_replace(found);
        changes.watch(&sources);

        let (pause, seen) = (began.elapsed() * 3, stamp(&trees));
        let others = async {
            while fleet.changed().await.is_ok() && stamp(&suspects(&fleet.borrow())) == seen {
                sleep(SHORTEST_PAUSE).await;
            }
        };
        let news = async {
            tokio::select! {
                () = changes.next() => {}
                () = others => {}
            }
        };
        tokio::join!(sleep(if trees.is_empty() { pause } else { pause.max(SHORTEST_PAUSE) }), news);
    }
}

/// Those that have run for longest.
fn suspects(fleet: &Fleet) -> Vec<Tree> {
    let began = |root: &ObjectId| {
        let is_seen = !matches!(fleet.reach(&root.namespace), Reach::Lost(_));
        let instance = fleet.instance(root).filter(|_| is_seen)?;
        let run = instance.status.as_ref()?.run.as_ref()?;
        (State::of_instance(instance) == State::Running).then_some(run.started_at)
    };
    let roots = fleet.roots().into_iter();
    let mut running: Vec<_> = roots.filter_map(|root| Some((began(root)?, root))).collect();

    running.sort();
    running.into_iter().take(MOST_TREES).filter_map(|(_, root)| fleet.tree(root)).collect()
}

fn stamp(trees: &[Tree]) -> Vec<String> {
    trees.iter().flat_map(|tree| Detail::Causes.stamp(tree)).collect()
}
