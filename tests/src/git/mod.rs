//! Git repositories, and real servers for them on loopback.

mod http;
mod ssh;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub use self::http::{GitServer, Rules, Served};
pub use self::ssh::SshServer;
use crate::Test;

/// The folder of the bare repositories, in the test's own.
const SERVED: &str = "served";

impl Test {
    /// Runs git in a folder, and gives what it printed.
    #[track_caller]
    pub fn git(&self, folder: &str, args: &str) -> String {
        let who = "-c user.name=kadenz -c user.email=kadenz@example.org -c init.defaultBranch=main";
        self.run("git", format!("{who} -C {folder} {args}")).ok().stdout.trim().into()
    }

    /// Commits all that is in `folder`, and force-pushes it with its tags to the repository of that
    /// name, which the test's servers serve. Gives the commit.
    #[track_caller]
    pub fn push(&self, folder: &str) -> String {
        let bare = self.dir.join(format!("{SERVED}/{folder}.git"));
        if !bare.exists() {
            self.git(".", &format!("init --quiet --bare {}", bare.display()));
            self.git(".", &format!("init --quiet {folder}"));
        }
        self.git(folder, "add --all");
        self.git(folder, "commit --quiet --allow-empty --message change");
        self.push_as_it_is(folder);
        self.git(folder, "rev-parse HEAD")
    }

    /// Force-pushes the branch that is checked out, and all tags.
    #[track_caller]
    pub fn push_as_it_is(&self, folder: &str) {
        self.git(folder, &format!("push --quiet --force --tags ../{SERVED}/{folder}.git HEAD"));
    }
}

/// A port on loopback that gives each client a thread, until it is dropped.
struct Listener {
    address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

impl Listener {
    fn start(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, is_closed) = (listener.local_addr().unwrap(), Arc::<AtomicBool>::default());
        let (serve, is_over) = (Arc::new(serve), Arc::clone(&is_closed));
        thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::SeqCst))
            {
                let serve = Arc::clone(&serve);
                client.set_nodelay(true).unwrap();
                thread::spawn(move || serve(client));
            }
        });
        Self { address, is_closed }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}
