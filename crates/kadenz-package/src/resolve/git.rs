//! Packages from git: at the commit that an address or the lock file names, or among the tags.

use std::rc::Rc;

use kadenz_fetch::git::{Address, Ref};
use kadenz_render::version;

use super::catalog::{Catalog, Listing};
use super::choice::Rule;
use super::offer::{Artifact, Commit, Offer};
use super::open::{self, Candidate};
use super::store::default_name;
use crate::Error;
use crate::format::{Request, Requirement};
use crate::lock::{COMMIT, Lock, Pin};
use crate::source::Kind;

/// A commit that no version has chosen is pinned under so many of its digits, in place of one.
const SHORT: usize = 12;

fn is_of_commit(pin: &Pin) -> bool {
    pin.commit().and_then(|commit| commit.get(..SHORT)) == Some(&pin.version)
}

/// What one request wants of a repository.
pub(super) struct Wish {
    address: Rc<Address>,
    kind: Option<Kind>,
    /// For a source that has no name of its own.
    name: String,
    disable: Vec<String>,
}

impl Wish {
    pub(super) fn new(
        written: &str,
        kind: Option<Kind>,
        name: Option<String>,
        request: &Request,
    ) -> Result<Self, Error> {
        let address = Address::parse(written)?;
        let path = format!("{}/{}", address.repository(), address.folder);
        let name = name.unwrap_or_else(|| default_name(path.trim_end_matches(['/', '.'])));
        Ok(Self { address: Rc::new(address), kind, name, disable: request.disable.clone() })
    }

    pub(super) fn reference(&self) -> &Ref {
        &self.address.reference
    }

    /// A version chooses among the tags, unless the address has chosen.
    pub(super) fn is_for_tags(&self, wanted: &Requirement) -> bool {
        self.address.reference == Ref::Default && !wanted.is_any()
    }

    /// The tags that are versions. If a locked one will do, the server is not asked.
    pub(super) fn tags(
        &self,
        catalog: &Catalog<'_>,
        wanted: &Requirement,
    ) -> Result<Listing, Error> {
        let source = self.address.to_string();
        let offer = |version: &str, id: &str| {
            let commit = Commit { id: id.into(), disable: self.disable.clone() };
            let artifact = Artifact::Git(Rc::clone(&self.address), commit);
            Offer { kind: self.kind, ..Offer::new(&self.name, &source, (version, ""), artifact) }
        };

        let lock = catalog.preferred();
        let fits = |pin: &Pin| !is_of_commit(pin) && wanted.as_range().allows(&pin.version, "");
        let locked = lock.as_deref().and_then(|lock| self.own_pin(lock, fits));
        let mut offers =
            Vec::from_iter(locked.and_then(|pin| Some(offer(&pin.version, pin.commit()?))));
        if offers.is_empty() {
            let tags = catalog.options.downloads.git_tags(&self.address)?;
            let tags = tags.into_iter().filter(|tag| version::parse(&tag.name).is_some());
            let tags = version::newest_first(tags, |tag| &tag.name).into_iter();
            offers.extend(tags.map(|tag| offer(tag.name.trim_start_matches('v'), &tag.commit)));
        }
        Ok(Listing { title: self.address.repository(), offers, rule: Rule::Tags })
    }

    /// The locked commit, however far the branch has moved since, or else the present one.
    pub(super) fn commit(&self, catalog: &Catalog<'_>) -> Result<String, Error> {
        let lock = catalog.binding_lock().map(|lock| lock.for_dependency(&catalog.asking));
        match lock.as_deref().and_then(|lock| self.own_pin(lock, is_of_commit)?.commit()) {
            Some(commit) => Ok(commit.into()),
            None => Ok(catalog.options.downloads.tip(&self.address)?.commit),
        }
    }

    /// The pin of this name. A dependency that is renamed keeps its commit, if it can only be one.
    fn own_pin<'l>(&self, lock: &'l Lock, fits: impl Fn(&Pin) -> bool) -> Option<&'l Pin> {
        let source = self.address.to_string();
        let pins: Vec<_> =
            lock.packages.iter().filter(|it| it.source == source && fits(it)).collect();
        let only = pins.first().filter(|first| pins.iter().all(|it| it.digest == first.digest));
        pins.iter().find(|pin| pin.name == self.name).or(only).copied()
    }

    pub(super) fn identity(&self, commit: &str) -> String {
        let Self { address, kind, name, disable } = self;
        format!("{address} {commit} {kind:?} {disable:?} {name}")
    }

    pub(super) fn open(&self, commit: &str, catalog: &mut Catalog<'_>) -> Result<Candidate, Error> {
        let location = catalog.options.downloads.checkout(&self.address, commit)?;
        let mut candidate = open::open(location, self.kind, &self.name, &self.disable, catalog)?;
        let (source, digest) = (self.address.to_string(), format!("{COMMIT}{commit}"));
        let (name, version) = (self.name.clone(), format!("{commit:.SHORT$}"));
        let pin = Pin { name, source, version, digest, ..Pin::default() };
        candidate.pins.push(pin);
        Ok(candidate)
    }
}
