//! The sections that need reads of their own. Each is read again when what it came from changes.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kadenz_api::ObjectId;
use kadenz_object::Target;
use kadenz_ops::inspect::{comparison, drift, driver, part, why, wiring};
use kadenz_ops::live::Changes;
use kadenz_ops::tree::{self, Node, Tree, unattended};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::feed::Outbox;
use crate::{App, views};

const SHORTEST_PAUSE: Duration = Duration::from_millis(150);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Nothing tells that a Lease has run out.
const LEASE_CHECK: Duration = Duration::from_secs(10);

/// The tree as it is now. None while it is absent, or the cluster is out of reach.
pub type Seen = Option<Arc<Tree>>;

pub enum Detail {
    Causes,
    /// Whether anything keeps the statuses current.
    Driver,
    Wiring,
    Part(ObjectId),
    Drift(ObjectId),
    Comparison((u32, u32)),
}

impl Detail {
    pub async fn keep_current(
        &self,
        app: &App,
        mut seen: watch::Receiver<Seen>,
        mut outbox: Outbox,
    ) {
        let mut changes = Changes::new(&app.connection);
        loop {
            let Ok(Some(tree)) = seen.wait_for(Option::is_some).await.map(|it| it.clone()) else {
                return;
            };

            let began = Instant::now();
            let (content, sources) = Box::pin(self.read(app, &tree)).await;
            let pause = (began.elapsed() * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            outbox.send(self.section(), content).await;
            changes.watch(&sources);

            let stamp = self.stamp(&tree);
            let is_news = |now: &Seen| now.as_ref().is_none_or(|now| self.stamp(now) != stamp);
            let news = async {
                tokio::select! {
                    () = changes.next() => {}
                    () = async { drop(seen.wait_for(is_news).await) } => {}
                    () = sleep(self.shelf_life(&tree)) => {}
                }
            };
            tokio::join!(sleep(pause), news);
        }
    }

    fn section(&self) -> &'static str {
        match self {
            Self::Causes => "causes",
            Self::Driver => "driver",
            Self::Wiring => "wiring",
            Self::Part(_) => "part",
            Self::Drift(_) => "drift",
            Self::Comparison(_) => "comparison",
        }
    }

    /// The section, and the objects whose changes would outdate it.
    async fn read(&self, app: &App, tree: &Tree) -> (Value, Vec<Target>) {
        let App { connection, secrets, commands, .. } = app;
        let node = self.part_in(tree).filter(|node| node.instance.is_some());

        match (self, node) {
            (Self::Causes, _) if tree.root().state.is_done() => (json!([]), Vec::new()),
            (Self::Causes, _) => {
                let (found, sources) =
                    why::explain_redacted(connection, secrets, tree, Timestamp::now()).await;
                (views::causes::of(tree, &found, commands), sources)
            }
            (Self::Driver, _) if tree.root().state.is_done() => {
                (json!({"isAbsent": false}), Vec::new())
            }
            (Self::Driver, _) => {
                (json!({"isAbsent": driver::is_absent(connection, tree).await}), Vec::new())
            }
            (Self::Wiring, _) => {
                let reads: Vec<_> = bundles(tree).map(|it| wiring_of(app, it)).collect();
                (views::tree::wiring(join_all(reads).await.into_iter().flatten()), Vec::new())
            }
            (Self::Comparison(revisions), _) => {
                let compared = comparison::read(connection, secrets, tree, *revisions).await;
                (views::history::comparison(*revisions, compared), Vec::new())
            }

            (Self::Part(_) | Self::Drift(_), None) => (Value::Null, Vec::new()),
            (Self::Part(_), Some(node)) => {
                match part::read(connection, secrets, tree, node).await {
                    Some(part) => (views::part::of(node, &part, commands), part.sources),
                    None => (Value::Null, Vec::new()),
                }
            }
            // What a plan has yet to write is no drift.
            (Self::Drift(_), Some(node)) if views::part::is_unfinished(node) => {
                (json!({"key": views::key(&node.id), "result": null}), Vec::new())
            }
            (Self::Drift(_), Some(node)) => {
                let found = drift::read(connection, secrets, tree, node).await;
                (views::part::drift(node, found), drift::sources(tree, node))
            }
        }
    }

    fn part_in<'a>(&self, tree: &'a Tree) -> Option<&'a Node> {
        let (Self::Part(id) | Self::Drift(id)) = self else { return None };
        tree.nodes().get(tree.place_of(id)?)
    }

    /// It stays the same for as long as the tree gives no reason for another read.
    pub fn stamp(&self, tree: &Tree) -> Vec<String> {
        let version = |node: &Node| {
            let version =
                node.instance.as_ref().and_then(|it| it.metadata.resource_version.as_ref());
            format!("{} {} {version:?}", node.title, node.state.as_str())
        };
        let package = |node: &Node| {
            format!("{:?}", node.instance.as_ref().map(|it| (&it.metadata.uid, it.version_key())))
        };

        let part = self.part_in(tree).into_iter();
        match self {
            Self::Causes => {
                tree::why::causes(tree).iter().map(|it| version(it.cause(tree))).collect()
            }
            Self::Driver => vec![tree.root().state.as_str().into()],
            Self::Wiring => bundles(tree).map(package).collect(),
            Self::Part(_) => part.map(version).collect(),
            Self::Drift(_) => part.flat_map(|node| tree.beneath(node)).map(version).collect(),
            Self::Comparison(_) => vec![version(tree.root())],
        }
    }

    /// How long it holds if nothing changes.
    fn shelf_life(&self, tree: &Tree) -> Duration {
        let now = Timestamp::now();
        let due = match self {
            Self::Driver if !tree.root().state.is_done() => Some(LEASE_CHECK),
            Self::Causes => {
                unattended::next_due(tree, now).map(|due| due.duration_since(now).unsigned_abs())
            }
            _ => None,
        };
        due.unwrap_or(Duration::MAX)
    }
}

fn bundles(tree: &Tree) -> impl Iterator<Item = &Node> {
    tree.nodes().iter().filter(|node| node.children.len() > 1)
}

/// An edge of which nothing more is known is drawn as one of order.
async fn wiring_of<'a>(app: &App, bundle: &'a Node) -> Option<(&'a Node, wiring::Wiring)> {
    let read = wiring::read(&app.connection, bundle.instance.as_ref()?).await;
    Some((bundle, read.ok()??))
}
