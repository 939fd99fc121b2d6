//! One tab's stream, and the sections that come straight from the watches.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::channel::mpsc;
use futures::future::join_all;
use futures::{FutureExt, SinkExt, StreamExt, stream};
use kadenz_api::ObjectId;
use kadenz_ops::live::Reach;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::details::{Detail, Seen};
use crate::faults::{self, Faults};
use crate::views::overview::Row;
use crate::views::{self, id_of_key};
use crate::{App, graph};

/// Changes that come within this time of each other are drawn together.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

/// No section waits longer for the Secrets that its messages could quote.
const SECRETS_TIMEOUT: Duration = Duration::from_secs(2);
const TREES_AT_ONCE: usize = 8;

/// What a tab shows. Instances are named as `namespace/name`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Shown {
    /// The overview if absent.
    tree: Option<String>,
    /// The bundles that are folded, with commas between.
    folded: String,
    part: Option<String>,
    /// Whether the part's drift is shown too, which costs a rehearsal.
    drift: bool,
    /// The revisions to compare.
    from: Option<u32>,
    to: Option<u32>,
}

/// Sends each section that differs from its last.
pub struct Outbox {
    events: mpsc::Sender<Event>,
    sent: HashMap<&'static str, String>,
}

impl Outbox {
    fn new(events: &mpsc::Sender<Event>) -> Self {
        Self { events: events.clone(), sent: HashMap::new() }
    }

    pub async fn send(&mut self, section: &'static str, content: Value) {
        let text = content.to_string();
        if self.sent.get(section) != Some(&text) {
            // The receiver goes only together with this future.
            let _ = self.events.send(Event::default().event(section).data(&text)).await;
            self.sent.insert(section, text);
        }
    }

    /// Rests twice as long as the sections took to make, so that a busy cluster cannot fill a core.
    async fn send_and_rest<const N: usize>(
        &mut self,
        all: [(&'static str, Value); N],
        began: Instant,
    ) {
        let pause = SHORTEST_PAUSE.max(began.elapsed() * 2).min(SECRETS_TIMEOUT);
        for (section, content) in all {
            self.send(section, content).await;
        }
        sleep(pause).await;
    }
}

pub async fn open(State(app): State<Arc<App>>, Query(shown): Query<Shown>) -> Response {
    let root = match shown.tree.as_deref().map(id_of_key) {
        Some(None) => {
            return (StatusCode::BAD_REQUEST, "expected namespace/name\n").into_response();
        }
        root => root.flatten(),
    };

    let (events, received) = mpsc::channel(4);
    let work = async move {
        match root {
            None => overview(&app, Outbox::new(&events)).await,
            Some(root) => tree(&app, &root, &shown, &events).await,
        }
    };

    // The work is part of the response, so it ends when the tab goes.
    let work = work.into_stream().filter_map(|()| std::future::ready(None));
    let events = stream::select(received, work).map(Ok::<_, Infallible>);
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

async fn overview(app: &App, mut outbox: Outbox) {
    let (found, mut faults) = watch::channel(Faults::new());
    let mut fleet = app.watcher.subscribe();

    let rows = async {
        loop {
            let began = Instant::now();
            let (mut rows, cluster) = {
                let (fleet, faults) = (fleet.borrow_and_update(), faults.borrow_and_update());
                (
                    views::overview::rows(&fleet, &faults),
                    views::cluster::of(&app.connection, &fleet),
                )
            };
            outbox.send("cluster", cluster).await;

            let deadline = Instant::now() + SECRETS_TIMEOUT;
            let checks: Vec<_> =
                rows.iter_mut().map(|row| redact_row(app, row, deadline)).collect();
            let checks = stream::iter(checks).buffer_unordered(TREES_AT_ONCE);
            let is_whole = checks.fold(true, |all, it| std::future::ready(all && it)).await;
            outbox
                .send_and_rest([("overview", views::overview::of(&rows, &app.commands))], began)
                .await;

            // Both senders outlive this future.
            tokio::select! {
                _ = fleet.changed() => {}
                _ = faults.changed() => {}
                () = sleep(SECRETS_TIMEOUT), if !is_whole => {}
            }
        }
    };
    tokio::join!(rows, faults::keep_current(app, &found));
}

/// Tells whether its summary could be shown.
async fn redact_row(app: &App, row: &mut Row, deadline: Instant) -> bool {
    let Some(tree) = row.tree.take() else { return true };
    let redactor = app.secrets.redactor_for_statuses(&app.connection, &tree, deadline).await;
    row.summary = views::redact_message(&row.summary, redactor.as_ref());
    redactor.is_some()
}

async fn tree(app: &App, root: &ObjectId, shown: &Shown, events: &mpsc::Sender<Event>) {
    app.watcher.include(&root.namespace);
    let part = shown.part.as_deref().and_then(id_of_key);

    let mut details = vec![Detail::Causes, Detail::Driver, Detail::Wiring];
    details.extend(part.clone().map(Detail::Part));
    details.extend(part.clone().filter(|_| shown.drift).map(Detail::Drift));
    details.extend(shown.from.zip(shown.to).map(Detail::Comparison));

    let (seen, watched) = watch::channel(None);
    let details =
        details.iter().map(|it| it.keep_current(app, watched.clone(), Outbox::new(events)));
    let details = join_all(details.collect::<Vec<_>>());

    let folded = shown.folded.split(',').filter_map(id_of_key).collect();
    let statuses = statuses(app, root, part.as_ref(), &folded, &seen, Outbox::new(events));
    tokio::join!(statuses, details);
}

/// Sends what the Instances and the Stack tell, and hands each state of the tree on to `seen`.
async fn statuses(
    app: &App,
    root: &ObjectId,
    part: Option<&ObjectId>,
    folded: &BTreeSet<ObjectId>,
    seen: &watch::Sender<Seen>,
    mut outbox: Outbox,
) {
    let mut fleet = app.watcher.subscribe();
    loop {
        let began = Instant::now();
        let (cluster, tree, stack, reach) = {
            let fleet = fleet.borrow_and_update();
            let reach = views::cluster::reach_of_tree(&fleet, root).clone();
            let cluster = views::cluster::of(&app.connection, &fleet);
            (cluster, fleet.tree(root).map(Arc::new), fleet.stack(root).cloned(), reach)
        };

        let node =
            tree.as_ref().zip(part).and_then(|(tree, id)| tree.nodes().get(tree.place_of(id)?));
        outbox.send("cluster", cluster).await;
        let mut sections = [
            ("graph", json!(tree.as_deref().map(|tree| graph::draw(tree, folded)))),
            ("stack", json!(stack.map(|stack| views::stack::of(&stack, &app.commands)))),
            ("plans", json!(node.map(views::plans::of))),
            ("tree", views::tree::of(tree.as_deref(), &reach, &app.commands)),
        ];
        let mut is_whole = true;
        if let Some(tree) = &tree {
            let deadline = Instant::now() + SECRETS_TIMEOUT;
            let redactor = app.secrets.redactor_for_statuses(&app.connection, tree, deadline).await;
            sections.iter_mut().for_each(|(_, it)| views::redact_messages(it, redactor.as_ref()));
            is_whole = redactor.is_some();
        }
        seen.send_replace(tree.filter(|_| !matches!(reach, Reach::Lost(_))));

        outbox.send_and_rest(sections, began).await;
        tokio::select! {
            _ = fleet.changed() => {}
            () = sleep(SECRETS_TIMEOUT), if !is_whole => {}
        }
    }
}
