//! Internal to kadenz: the web page of `kadenz ui`, a read-only front on `kadenz-ops`.
//!
//! A browser's tab opens one stream of server-sent events, whose query says what the tab shows.
//! Each event is one *section* of the page as JSON, and is sent whenever it differs from the last.
//!
//! | For | See |
//! |---|---|
//! | Who is served | `guard` |
//! | When each section is sent | `feed`, `details`, `faults` |
//! | What each holds | `views`, and `assets/sections.d.ts` |
//! | Where a tree's parts are drawn | `graph` |
//! | The page itself | `assets/main.js` |
//!
//! # Guarantees
//!
//! - It listens on 127.0.0.1 alone, and serves only requests with its token and its own `Host`.
//! - It sends the cluster nothing but reads.
//! - Text from the cluster travels as JSON, and the page never parses any of it as markup.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod assets;
mod details;
mod faults;
mod feed;
mod graph;
mod guard;
// Test code does not cross crates, so the tests here compile the samples of kadenz-ops again.
#[cfg(test)]
#[expect(dead_code, reason = "other crates use the rest")]
#[path = "../../kadenz-ops/src/tree/samples.rs"]
mod samples;
mod views;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use kadenz_ops::Connection;
use kadenz_ops::inspect::KnownSecrets;
use kadenz_ops::live::Watcher;
#[cfg(test)]
use kadenz_ops::tree::Tree;
use tokio::net::TcpListener;

use self::guard::Guard;
pub use self::views::Commands;

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {source}")]
pub struct ListenError {
    address: SocketAddr,
    source: io::Error,
}

/// A page that has its port, and has begun to watch the cluster.
pub struct Server {
    listener: TcpListener,
    guard: Arc<Guard>,
    app: Arc<App>,
}

/// What all tabs share.
struct App {
    connection: Connection,
    watcher: Watcher,
    secrets: KnownSecrets,
    commands: Commands,
}

impl Server {
    /// Port 0 is any free one.
    pub async fn bind(
        connection: &Connection,
        port: u16,
        commands: Commands,
    ) -> Result<Self, ListenError> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let refused = |source| ListenError { address, source };
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let guard = Arc::new(Guard::new(listener.local_addr().map_err(refused)?));

        // A read that fails is shown at once, and tried again when the watches are back.
        let connection = connection.gated(Arc::new(|| false));
        let (watcher, secrets) = (Watcher::start(&connection), KnownSecrets::default());
        Ok(Self { listener, guard, app: Arc::new(App { connection, watcher, secrets, commands }) })
    }

    /// The address of the overview, with the token.
    pub fn overview_url(&self, namespace: Option<&str>) -> String {
        let filter = namespace.map(|it| format!("#/?namespace={it}")).unwrap_or_default();
        self.guard.url() + &filter
    }

    /// The address of one tree, with the token.
    pub fn tree_url(&self, namespace: &str, name: &str) -> String {
        format!("{}#/{namespace}/{name}", self.guard.url())
    }

    /// Serves until it is dropped.
    pub async fn serve(self) -> io::Result<()> {
        let router = Router::new()
            .route("/{token}/", get(assets::page))
            .route("/{token}/events", get(feed::open))
            .route("/{token}/{*file}", get(assets::file))
            .layer(middleware::from_fn_with_state(self.guard, guard::admit))
            .with_state(self.app);

        // A small event must not wait for the answer to the one before.
        let listener = self.listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        axum::serve(listener, router).await
    }
}
