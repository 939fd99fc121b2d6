//! The files of one commit of a git repository, over HTTP or SSH, through gitoxide.
//!
//! There is no clone and no work tree: the pack of that commit alone is fetched, cached and read
//! into memory. So no hook, filter, attribute or submodule of the repository has any effect.

mod address;
mod pack;
mod protocol;
mod smart_http;
mod ssh;

use std::panic::{AssertUnwindSafe, catch_unwind};

use gix_hash::ObjectId;
use gix_transport::client::blocking_io::Transport;

pub(crate) use self::address::as_url;
pub use self::address::{Address, Ref, is_address, marked, plain, split};
pub use self::pack::{Checkout, Entry};
pub use self::ssh::Ssh;
use crate::{Access, Cause, Client, Error, GitError, ProtocolError};

const HEADS: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

/// A commit, and the branch or tag by which it was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tip {
    /// Empty if it was asked for by its id.
    pub name: String,
    pub commit: String,
}

/// One repository. Kept between calls, it asks an HTTP server for a tip with one request.
#[derive(Debug)]
pub struct Remote {
    http: Client,
    address: Address,
    access: Access,
    greeting: Option<smart_http::Greeting>,
}

impl Remote {
    /// Asks the server nothing yet.
    pub fn new(http: &Client, address: &Address, mut access: Access) -> Result<Self, Error> {
        http.allowed.check(&address.url).map_err(|cause| cause.at(address.repository()))?;
        access.login = address.login.clone().or(access.login);
        Ok(Self { http: http.clone(), address: address.clone(), access, greeting: None })
    }

    /// The commit that `reference` stands for now. For a range, choose among the [tags](Self::tags).
    pub fn tip(&mut self, reference: &Ref) -> Result<Tip, Error> {
        let names = match reference {
            Ref::Commit(id) => return Ok(Tip { name: String::new(), commit: id.clone() }),
            Ref::Default => vec!["HEAD".into()],
            Ref::Branch(name) => vec![format!("{HEADS}{name}")],
            Ref::Tag(name) => vec![format!("{TAGS}{name}")],
            Ref::Named(name) => {
                vec![name.clone(), format!("{TAGS}{name}"), format!("{HEADS}{name}")]
            }
            Ref::Semver(_) => return Err(self.lacks(reference)),
        };
        let mut all = self.converse(|transport| protocol::list(transport, &names))?;
        let found = names.iter().find_map(|name| all.remove(name));
        found.ok_or_else(|| self.lacks(reference))
    }

    pub fn tags(&mut self) -> Result<Vec<Tip>, Error> {
        let all = self.converse(|transport| protocol::list(transport, &[TAGS.into()]))?;
        Ok(all.into_iter().filter(|(name, _)| name.starts_with(TAGS)).map(|(_, it)| it).collect())
    }

    /// The files of a commit, from the cache if it has them. More than `most_files` are refused.
    pub fn checkout(&mut self, commit: &str, most_files: usize) -> Result<Checkout, Error> {
        let id = ObjectId::from_hex(commit.as_bytes());
        let id = id.map_err(|_| self.lacks(&Ref::Commit(commit.into())))?;
        let (cache, limits) = (self.http.cache.clone(), self.http.limits);

        let record = format!("{} {commit}", self.address.url);
        let cached = cache.record::<String>(&record).and_then(|digest| cache.content(&digest));
        let pack = match cached {
            Some(ref pack) => pack,
            None => &self
                .converse(|transport| protocol::fetch(transport, id, limits.bytes))
                .map_err(|error| {
                    // Servers have no other way to say so.
                    match error.cause.to_string().contains("not our ref") {
                        true => self.lacks(&Ref::Commit(commit.into())),
                        false => error,
                    }
                })?,
        };

        let checkout = unless_it_panics(|| pack::checkout(pack, id, limits, most_files));
        let checkout = checkout.map_err(|cause| cause.at(self.address.repository()))?;
        if cached.is_none() {
            cache.keep_record(&record, &cache.keep(pack));
        }
        Ok(checkout)
    }

    /// The error for a `reference` that stands for no commit here.
    pub fn lacks(&self, reference: &Ref) -> Error {
        Cause::from(GitError::NoSuchRef(reference.to_string())).at(self.address.repository())
    }

    fn converse<T>(
        &mut self,
        talk: impl FnOnce(&mut dyn Transport) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        let Self { http, address, access, greeting } = self;
        let said = unless_it_panics(|| match address.url.scheme() {
            "ssh" => ssh::converse(address, access.ssh.as_ref(), http.limits, talk),
            _ => smart_http::converse(http, &address.url, access, greeting, talk),
        });
        said.map_err(|cause| cause.at(address.repository()))
    }
}

/// gitoxide asserts some things of what a server sends.
fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| ProtocolError::Unreadable)?
}

/// The innermost cause has the server's own words, if it gave any.
fn broken(error: impl std::error::Error) -> Cause {
    let causes = std::iter::successors(error.source(), |it| it.source());
    let said = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
    GitError::Protocol(excerpt(&said)).into()
}

/// What a server said, as one short line.
fn excerpt(said: &str) -> String {
    let words: Vec<_> = said.split_whitespace().collect();
    words.join(" ").chars().filter(|c| !c.is_control()).take(300).collect()
}
