//! Finds and loads candidates. Each index is read, and each package opened, once.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kadenz_render::Problem;

use super::Options;
use super::offer::{self, Offer, Target};
use super::open::{Candidate, open};
use crate::format::{Additions, OPERATOR_FILE, PathKind, Request, Source, listed};
use crate::location::Location;
use crate::lock::{Lock, Pin};
use crate::repository::{BUILT_IN, Repository};
use crate::{Error, helm, http, limits, source};

/// Everything that was loaded while one graph is resolved.
pub(super) struct Store<'a> {
    options: &'a Options,
    pub candidates: Vec<Candidate>,
    /// Content must match it.
    pub lock: Option<Lock>,
    /// Versions in the lock come before newer ones.
    pub prefer_locked: bool,
    /// Children that need a repository or a download are left out.
    pub local_only: bool,
    /// Why versions of wanted packages, in a folder of packages, do not load.
    pub passed_over: BTreeSet<Problem>,
    by_identity: HashMap<String, usize>,
    listings: HashMap<String, Vec<Offer>>,
    /// The repository in use, and the built-in one.
    repositories: [Option<Rc<Repository>>; 2],
}

/// What a source has for a request.
pub(super) enum Found {
    /// The versions that will do; never empty.
    Offers(Vec<Offer>),
    /// Why there is none, as the end of a sentence.
    Nothing(Problem),
}

impl<'a> Store<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self {
            options,
            candidates: Vec::new(),
            lock: None,
            prefer_locked: true,
            local_only: false,
            passed_over: BTreeSet::new(),
            by_identity: HashMap::new(),
            listings: HashMap::new(),
            repositories: [None, None],
        }
    }

    /// The candidate known as `identity`, which `load` gives the first time.
    pub(super) fn intern(
        &mut self,
        identity: &str,
        additions: &Additions,
        load: impl FnOnce() -> Result<Candidate, Error>,
    ) -> Result<usize, Error> {
        let identity = format!("{identity} {additions:?}");
        if let Some(&id) = self.by_identity.get(&identity) {
            return Ok(id);
        }
        if self.candidates.len() >= limits::CANDIDATES {
            let message =
                format!("more than the limit of {} packages were tried", limits::CANDIDATES);
            return Err(Problem::new(message)
                .hint("narrow the version ranges, or split the graph")
                .into());
        }
        let mut candidate = load()?;
        if let (Some(lock), Some(pin)) = (&self.lock, &candidate.pin) {
            lock.verify(pin)?;
        }
        if self.local_only {
            candidate.requests.retain(|request| request.source.is_local());
        }
        additions.apply(&mut candidate.package.spec);
        self.candidates.push(candidate);
        self.by_identity.insert(identity, self.candidates.len() - 1);
        Ok(self.candidates.len() - 1)
    }

    /// The candidate that an offer stands for.
    pub(super) fn take(&mut self, offer: &Offer) -> Result<usize, Error> {
        match offer.target {
            Target::Loaded(id) => Ok(id),
            _ => self.intern(&format!("{:?}", offer.pin), &offer.additions, || offer.fetch()),
        }
    }

    /// What could serve a request of the candidate `parent`, or of the user.
    pub(super) fn find(
        &mut self,
        parent: Option<usize>,
        request: &Request,
    ) -> Result<Found, Error> {
        let (title, all) = match self.everything(parent, request)? {
            Ok(found) => found,
            Err(problem) => return Ok(Found::Nothing(problem)),
        };
        let allowed =
            |offer: &&Offer| request.wanted.allows(&offer.pin.version, &offer.pin.app_version);
        let with_additions =
            |offer: &Offer| Offer { additions: request.additions.clone(), ..offer.clone() };
        let mut offers: Vec<_> = all.iter().filter(allowed).map(with_additions).collect();
        if offers.is_empty() {
            let problem = Problem::new(format!("no such version is in {title}"));
            let versions = listed(all.iter().map(Offer::shown));
            let broken =
                self.passed_over.first().map(|problem| format!("; one does not load: {problem}"));
            let hint = format!("the versions there: {versions}{}", broken.unwrap_or_default());
            return Ok(Found::Nothing(problem.hint(hint)));
        }
        if let Some(lock) = self.lock.as_ref().filter(|_| self.prefer_locked) {
            let is_locked = |offer: &Offer| lock.find(&offer.pin).is_some();
            if offers.iter().any(is_locked) {
                offers.retain(is_locked);
            }
        }
        Ok(Found::Offers(offers))
    }

    /// Every version at a request's source, and what messages call that source.
    fn everything(
        &mut self,
        parent: Option<usize>,
        request: &Request,
    ) -> Result<Result<(String, Vec<Offer>), Problem>, Error> {
        let parent = parent.and_then(|id| self.candidates.get(id));
        let name = parent
            .and_then(|parent| request.dependency(&parent.package))
            .map(|child| child.name.clone());
        let given =
            parent.is_none().then(|| self.options.name.clone()).filter(|name| !name.is_empty());
        let (shown, additions) = (request.source.shown(), &request.additions);
        let id = match &request.source {
            Source::Repository(name) => {
                let from_built_in = parent
                    .and_then(|parent| parent.location.as_ref())
                    .is_some_and(Location::is_built_in);
                return self.in_repository(name, parent.is_none(), from_built_in);
            }
            Source::Oci(reference) if !offer::is_tagged(reference) => {
                return self.listing(shown, |source| tags(reference, source)).map(Ok);
            }
            Source::Chart { chart, repo } => {
                let title = repo
                    .as_deref()
                    .map_or(shown, |repo| format!("{} {chart}", http::redacted(repo)));
                return self
                    .listing(title, |source| charts(chart, repo.as_deref(), source))
                    .map(Ok);
            }
            Source::Path(path, kind) => {
                let base = parent.and_then(|parent| parent.location.as_ref());
                let location = match locate(base, path) {
                    Ok(location) => location,
                    Err(problem) => return Ok(Err(problem)),
                };
                // An operator package is the same whatever it is called, so a cycle closes.
                let is_named = *kind == PathKind::Any && location.has(OPERATOR_FILE);
                let name =
                    name.or(given).filter(|_| !is_named).unwrap_or_else(|| default_name(&location));
                let identity = format!("{} {kind:?} {name}", location.identity());
                self.intern(&identity, additions, || open(location, kind, &name))?
            }
            Source::Url(address) | Source::Oci(address) => {
                let name = name.or(given).unwrap_or_else(|| "package".into());
                self.intern(address, additions, || at_address(address, &name))?
            }
            Source::Resolved(name) => {
                let resolved = parent.and_then(|parent| parent.resolved.clone());
                let Some(package) =
                    resolved.as_ref().and_then(|resolved| resolved.packages.get(name))
                else {
                    let title =
                        resolved.map_or("the graph".into(), |resolved| resolved.title.clone());
                    let problem = Problem::new(format!("it is not in {title}"));
                    return Ok(Err(problem
                        .hint("install it from its package, with --skip-instance if need be")));
                };
                let identity =
                    resolved.as_ref().map(|resolved| resolved.identity(name)).unwrap_or_default();
                self.intern(&identity, additions, || {
                    Ok(Candidate::among(package.clone(), resolved.clone()))
                })?
            }
        };
        let offers = self.candidates.get(id).map(|candidate| Offer::loaded(id, &candidate.package));
        Ok(Ok((shown, offers.into_iter().collect())))
    }

    fn listing(
        &mut self,
        source: String,
        list: impl FnOnce(&str) -> Result<Vec<Offer>, Error>,
    ) -> Result<(String, Vec<Offer>), Error> {
        if !self.listings.contains_key(&source) {
            self.listings.insert(source.clone(), list(&source)?);
        }
        let offers = self.listings.get(&source).cloned().unwrap_or_default();
        Ok((source, offers))
    }

    fn repository(&mut self, built_in: bool) -> Result<Rc<Repository>, Error> {
        let [in_use, own] = &mut self.repositories;
        let cached = if built_in { own } else { in_use };
        let repository = match cached.take() {
            Some(repository) => repository,
            None if built_in => Rc::new(Repository::built_in()),
            None => Rc::new(Repository::choose(
                self.options.home.as_deref(),
                self.options.repo.as_deref(),
            )?),
        };
        Ok(Rc::clone(cached.insert(repository)))
    }

    /// The built-in packages serve each other, and any name that the repository in use lacks, except
    /// the one that the user asked of `--repo`.
    fn in_repository(
        &mut self,
        name: &str,
        is_root: bool,
        from_built_in: bool,
    ) -> Result<Result<(String, Vec<Offer>), Problem>, Error> {
        let first = self.repository(from_built_in)?;
        // A package of that name that does not load must not be passed over in silence.
        let broken = first.skipped_for(name);
        if !first.index.entries.contains_key(name) {
            Error::unless_empty(broken.clone())?;
        }
        self.passed_over.extend(broken);
        let falls_back =
            !(first.index.entries.contains_key(name) || is_root && self.options.repo.is_some());
        let repository = if falls_back { self.repository(true)? } else { Rc::clone(&first) };
        let source = if repository.is_built_in() { BUILT_IN } else { "repository" };
        let offer = |entry: &crate::repository::Entry| {
            let target = Target::Listed(Rc::clone(&repository), entry.clone());
            Offer::new(name, source, (&entry.operator_version, &entry.app_version), target)
        };
        let offers: Vec<_> = repository.index.versions(name).map(offer).collect();
        if !offers.is_empty() {
            return Ok(Ok((repository.title.clone(), offers)));
        }
        let problem = Problem::new(format!("it is not in {}", first.title));
        Ok(Err(match first.skipped.first() {
            _ if is_root && Path::new(name).exists() => problem.hint(format!("for the local one, write ./{name}")),
            Some(skipped) => problem.hint(format!("a package there does not load: {skipped}")),
            None => problem
                .hint("`kadenz search` lists the packages, --repo names another repository, and ./ starts a path")
                .suggesting(name, first.index.entries.keys().map(String::as_str).filter(|known| *known != name)),
        }))
    }
}

fn locate(base: Option<&Location>, path: &str) -> Result<Location, Problem> {
    let location = match base {
        Some(base) => base.join(path)?,
        None => Location::Disk(PathBuf::from(path)),
    };
    if location.exists() || base.is_none() && path == "-" {
        return Ok(location);
    }
    let start = if base.is_some() {
        "the folder of the package that names it"
    } else {
        "the working folder"
    };
    Err(Problem::new(format!("{} does not exist", location.origin()))
        .hint(format!("a path starts from {start}")))
}

/// A name for what is at `location`, from the last part of its path.
fn default_name(location: &Location) -> String {
    let identity = location.identity().to_lowercase();
    let last = identity.rsplit(['/', '\\', ':']).next().and_then(|last| last.split('.').next());
    let words = last.unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    let name: String = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .chars()
        .take(40)
        .collect();
    if name.is_empty() { "manifests".into() } else { name.trim_end_matches('-').into() }
}

fn at_address(address: &str, name: &str) -> Result<Candidate, Error> {
    let bytes =
        if http::is_url(address) { http::get(address)? } else { source::oci::pull(address, None)? };
    let (mut candidate, digest) = offer::downloaded(&bytes, address, name)?;
    let source = http::redacted(address);
    candidate.pin = Some(Pin { source, digest, ..Offer::loaded(0, &candidate.package).pin });
    Ok(candidate)
}

fn tags(reference: &str, source: &str) -> Result<Vec<Offer>, Error> {
    let offer = |tag: &String| {
        Offer::new(offer::last_name(reference), source, (tag, ""), Target::Oci(reference.into()))
    };
    Ok(source::oci::tags(reference)?.iter().map(offer).collect())
}

fn charts(chart: &str, repo: Option<&str>, source: &str) -> Result<Vec<Offer>, Error> {
    let offer = |entry: &helm::repository::Entry| {
        Offer::new(
            offer::last_name(chart),
            source,
            (&entry.version, ""),
            Target::Chart(entry.clone()),
        )
    };
    Ok(helm::repository::versions(chart, repo)?.iter().map(offer).collect())
}
