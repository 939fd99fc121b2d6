//! The downloads of one command: with the user's logins, checked, cached, and each index once.

mod git;
mod helm_repositories;
mod remote;
mod settings;

use std::collections::hash_map::{Entry, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use kadenz_fetch::oci::{self, Pushed, Reference};
use kadenz_fetch::{Cache, Cause, Client, Limits, address};
use kadenz_object::{Problem, hash};
use url::Url;

pub(crate) use self::git::highest;
use self::helm_repositories::HelmRepository;
pub(crate) use self::remote::Remote;
pub use self::settings::Settings;
use crate::location::ArchiveContent;
use crate::{Error, folder, limits};

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Downloads {
    settings: Settings,
    client: Client,
    helm_repositories: OnceLock<Result<Vec<HelmRepository>, Error>>,
    indexes: Memo<Url, Vec<u8>>,
    /// By host and repository.
    registries: Memo<(String, String), oci::Repository>,
    /// By their URLs.
    git_remotes: Memo<Url, Mutex<kadenz_fetch::git::Remote>>,
    /// By the repository and the commit.
    checkouts: Memo<(Url, String), ArchiveContent>,
}

/// A package's or a chart's archive.
#[derive(Clone, Debug)]
pub(crate) struct Archive {
    pub bytes: Vec<u8>,
    /// Its SHA-256, in hex.
    pub digest: String,
    /// Its address, for messages.
    pub origin: String,
}

/// The digests that an archive from an index may have.
#[derive(Clone, Copy)]
pub(crate) struct Expected<'a> {
    /// Empty if the index lists none.
    pub listed: &'a str,
    /// What was accepted when the lock file was written.
    pub locked: Option<&'a str>,
}

impl Default for Downloads {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Downloads {
    /// Reads and writes nothing until something is downloaded.
    pub fn new(settings: Settings) -> Self {
        let cache = settings.cache.clone().map(Cache::at).unwrap_or_default();
        let time = settings.time_limit.unwrap_or(TIME_LIMIT);
        let limits = Limits { bytes: limits::PACKAGE_BYTES, time };
        let client = Client::new(limits, settings.proxies.clone(), cache);
        Self {
            client: client.within(settings.allowed.clone()).sharing(settings.pools.clone()),
            settings,
            helm_repositories: OnceLock::new(),
            indexes: Memo(Mutex::default()),
            registries: Memo(Mutex::default()),
            git_remotes: Memo(Mutex::default()),
            checkouts: Memo(Mutex::default()),
        }
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.client.cache
    }

    /// The archive with this digest, if the cache has it. `origin` names it in messages.
    pub(crate) fn cached(&self, digest: &str, origin: &str) -> Option<Archive> {
        let bytes = self.cache().content(digest)?;
        Some(Archive { bytes, digest: digest.into(), origin: origin.into() })
    }

    fn helm_repositories(&self) -> Result<&[HelmRepository], Error> {
        let file = self.settings.helm_repositories.as_deref();
        let read = || file.map_or(Ok(Vec::new()), helm_repositories::read);
        self.helm_repositories.get_or_init(read).as_deref().map_err(Clone::clone)
    }

    /// The address of the repository that `helm repo add` gave this name.
    pub(crate) fn helm_repository(&self, name: &str) -> Result<Option<&str>, Error> {
        let found = self.helm_repositories()?.iter().find(|repository| repository.name == name);
        Ok(found.map(|repository| repository.address.as_str()))
    }

    /// An HTTP address, with its own login or else the one that Helm has for it.
    pub(crate) fn remote(&self, address: &str) -> Result<Remote, Error> {
        let (url, login) = address::parse(address)?;
        let added = helm_repositories::holding(self.helm_repositories()?, &url);
        let mut access = self.settings.access(&url, added.map(|it| &it.access));
        access.login = login.or(access.login);
        let pass_credentials_all = added.is_some_and(|added| added.pass_credentials_all);
        Ok(Remote { url, access, pass_credentials_all })
    }

    pub(crate) fn index(&self, at: &Remote) -> Result<Arc<Vec<u8>>, Error> {
        self.indexes.get(at.url.clone(), || Ok(self.client.document(&at.url, &at.access)?))
    }

    /// The archive at an HTTP address, or at the tag or digest of an `oci://` one.
    pub(crate) fn archive(&self, address: &str) -> Result<Archive, Error> {
        if oci::is_reference(address) {
            return self.pull(&Reference::parse(address)?);
        }
        self.download(&self.remote(address)?)
    }

    /// The archive that `index` lists. Its addresses are tried in turn, and its digest is verified.
    pub(crate) fn listed(
        &self,
        index: &Remote,
        addresses: &[String],
        expected: Expected<'_>,
    ) -> Result<Archive, Error> {
        let listed = bare_digest(expected.listed);
        let fetch = |written: &String| {
            let mut at = index.join(written)?;
            if self.settings.given_for(&at.url).is_some() {
                at.access = self.settings.access(&at.url, None);
            }
            let archive =
                self.cached(&listed, &at.to_string()).map_or_else(|| self.download(&at), Ok)?;
            let mut accepted = self.settings.accepted_digests.iter().map(|it| bare_digest(it));
            let is_trusted = listed.is_empty()
                || listed == archive.digest
                || expected.locked == Some(&archive.digest)
                || accepted.any(|digest| digest == archive.digest);
            if is_trusted { Ok(archive) } else { Err(mismatch(&archive, &listed)) }
        };

        let mut problems = Vec::new();
        for written in addresses {
            match fetch(written) {
                Ok(archive) => return Ok(archive),
                Err(error) => problems.extend(error.problems()),
            }
        }
        Err(Error::Failed(problems))
    }

    fn download(&self, at: &Remote) -> Result<Archive, Error> {
        let origin = at.to_string();
        match (at.url.scheme(), at.url.to_file_path()) {
            ("oci", _) => self.pull(&Reference::parse(at.url.as_str())?),
            ("file", Ok(path)) => {
                let bytes = folder::read_file(&path)?;
                Ok(Archive { digest: hash::of(None, &bytes), bytes, origin })
            }
            _ => Ok(self.kept(self.client.get(&at.url, &at.access)?, origin)),
        }
    }

    fn kept(&self, bytes: Vec<u8>, origin: String) -> Archive {
        Archive { digest: self.cache().keep(&bytes), bytes, origin }
    }

    fn registry(&self, reference: &Reference) -> Result<Arc<oci::Repository>, Error> {
        self.registries.get((reference.host.clone(), reference.repository.clone()), || {
            Ok(oci::Repository::open(
                &self.client,
                &self.settings.for_registry(reference),
                reference,
            )?)
        })
    }

    /// None if the registry refuses to list them, and the caller can do `without`.
    pub(crate) fn tags(
        &self,
        reference: &Reference,
        without: bool,
    ) -> Result<Option<Vec<String>>, Error> {
        match self.registry(reference)?.tags(reference) {
            Err(error) if without && matches!(error.cause, Cause::Refused { .. }) => Ok(None),
            tags => Ok(Some(tags?)),
        }
    }

    /// The digest that the reference's tag stands for now.
    pub(crate) fn digest(&self, reference: &Reference) -> Result<String, Error> {
        Ok(self.registry(reference)?.digest(reference)?)
    }

    pub(crate) fn pull(&self, reference: &Reference) -> Result<Archive, Error> {
        Ok(self.kept(self.registry(reference)?.pull(reference)?, reference.to_string()))
    }

    /// Uploads a package's archive, under the reference's tag or else that of `version`.
    pub fn push(&self, reference: &str, version: &str, archive: &[u8]) -> Result<Pushed, Error> {
        let reference = Reference::parse(reference)?;
        let settings = self.settings.for_registry(&reference);
        Ok(oci::push(&self.client, &settings, reference, version, archive)?)
    }
}

fn bare_digest(written: &str) -> String {
    written.trim_start_matches("sha256:").to_ascii_lowercase()
}

fn mismatch(Archive { digest, origin, .. }: &Archive, listed: &str) -> Error {
    let message = format!("the archive's digest is {digest}, but the index lists {listed}");
    Error::failed(Problem::new(message).in_file(origin).hint(format!(
        "it was damaged, or replaced after it was indexed; if you trust it, add --accept-digest {digest}"
    )))
}

/// Values that are made once, when first asked for.
struct Memo<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> Result<V, Error>) -> Result<Arc<V>, Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Arc::clone(match known.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Arc::new(make()?)),
        }))
    }
}

/// A key may hold a token, and a value may be large.
impl<K, V> std::fmt::Debug for Memo<K, V> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Memo")
    }
}
