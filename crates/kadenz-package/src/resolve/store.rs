//! Finds and loads candidates. Each index is read, and each package opened, once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use kadenz_fetch::{address, oci};
use kadenz_object::Problem;

use super::catalog::{self, Catalog, Listed, Listing};
use super::choice::Rule;
use super::git;
use super::offer::{Artifact, Offer, last_name};
use super::open::{self, Candidate, Resolved, open};
use crate::environment::overrides;
use crate::format::{Additions, Locator, Request, Requirement};
use crate::location::Location;
use crate::lock::{IN_USE, Pin};
use crate::repository::{BUILT_IN, Repository};
use crate::source::Kind;
use crate::{Error, Files, Options, Package, archive, limits};

/// Everything that was loaded while one graph is resolved.
pub(super) struct Store<'a> {
    pub catalog: Catalog<'a>,
    pub candidates: Vec<Candidate>,
    /// Why versions of wanted packages, in a folder of packages, do not load.
    pub passed_over: BTreeSet<Problem>,
    by_identity: HashMap<String, usize>,
    /// The distinct files of the candidates.
    contents: HashSet<Arc<Files>>,
    /// Their size, and that of all templates.
    bytes: usize,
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
            catalog: Catalog::new(options),
            candidates: Vec::new(),
            passed_over: BTreeSet::new(),
            by_identity: HashMap::new(),
            contents: HashSet::new(),
            bytes: 0,
            repositories: [None, None],
        }
    }

    /// The candidate known as `identity`, which `load` gives the first time.
    pub(super) fn intern(
        &mut self,
        identity: &str,
        additions: &Additions,
        load: impl FnOnce(&mut Catalog<'a>) -> Result<Candidate, Error>,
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

        let mut candidate = load(&mut self.catalog)?;
        if let Some(lock) = self.catalog.binding_lock() {
            candidate.pins.iter().try_for_each(|pin| lock.verify(pin))?;
        }

        candidate.path.clone_from(&self.catalog.asking);
        if candidate.package.published.is_none() {
            let Candidate { package, requests, location, .. } = &mut candidate;
            let host = &self.catalog.options.host;
            overrides::apply(&additions.overrides, package, requests, location.as_ref(), host)?;
        }
        if self.catalog.local_only {
            candidate.requests.retain(|request| request.locator.is_local());
        }
        additions.apply(&mut candidate.package.spec);
        self.count(&mut candidate.package)?;

        self.candidates.push(candidate);
        self.by_identity.insert(identity, self.candidates.len() - 1);
        Ok(self.candidates.len() - 1)
    }

    /// Whether the candidates have passed the limit, so that no other will load.
    pub(super) fn is_full(&self) -> bool {
        self.bytes > limits::GRAPH_BYTES
    }

    /// A chart that many dependencies name is held, and counted, once.
    fn count(&mut self, package: &mut Package) -> Result<(), Problem> {
        self.bytes += package.spec.templates.values().map(String::len).sum::<usize>();
        if let Some(known) = self.contents.get(&package.files) {
            package.files = Arc::clone(known);
        } else {
            self.bytes += package.files.values().map(Vec::len).sum::<usize>();
            self.contents.insert(Arc::clone(&package.files));
        }
        if !self.is_full() {
            return Ok(());
        }

        let limit = limits::GRAPH_BYTES >> 20;
        let message = format!("with it, the packages hold more than the limit of {limit} MiB");
        Err(Problem::new(message).in_file(&package.origin).hint("install some on their own"))
    }

    /// The candidate that an offer stands for.
    pub(super) fn take(&mut self, offer: &Offer) -> Result<usize, Error> {
        self.catalog.asking.clone_from(&offer.path);
        match offer.artifact {
            Artifact::Loaded(id) => Ok(id),
            _ => self.intern(
                &format!("{:?} {} {:?}", offer.pin, offer.folder, offer.kind),
                &offer.additions,
                |catalog| open::offered(offer, catalog),
            ),
        }
    }

    /// What could serve a request of the candidate `parent`, or of the user.
    pub(super) fn find(
        &mut self,
        parent: Option<usize>,
        request: &Request,
    ) -> Result<Found, Error> {
        let path = parent.and_then(|id| self.candidates.get(id)).map(|it| it.path_of(request));
        let path = path.unwrap_or_default();
        self.catalog.asking.clone_from(&path);
        let listing = self.list(parent, request)?;
        let with_additions =
            |offer| Offer { additions: request.additions.clone(), path: path.clone(), ..offer };
        Ok(match listing.map(|listing| self.catalog.choose(&listing, &request.wanted)) {
            Ok(Ok(offers)) => Found::Offers(offers.into_iter().map(with_additions).collect()),
            Ok(Err(mut problem)) => {
                if let (Some(hint), Some(broken)) = (&mut problem.hint, self.passed_over.first()) {
                    *hint += &format!("; one does not load: {broken}");
                }
                Found::Nothing(problem)
            }
            Err(problem) => Found::Nothing(problem),
        })
    }

    /// Every version that a request's locator leads to.
    fn list(&mut self, parent: Option<usize>, request: &Request) -> Result<Listed, Error> {
        let parent = parent.and_then(|id| self.candidates.get(id));
        let is_root = parent.is_none();
        let base = parent.and_then(|parent| parent.location.clone());
        let resolved = parent.and_then(|parent| parent.resolved.clone());
        // For a source that has no name of its own.
        let name = match parent {
            Some(parent) => request.dependency(&parent.package).map(|child| child.name.clone()),
            None => Some(self.catalog.options.name.clone()).filter(|name| !name.is_empty()),
        };

        let Request { locator, wanted, additions, .. } = request;
        let mut title = locator.shown();
        let only = match locator {
            Locator::Repository(name) => {
                let from_built_in = base.as_ref().is_some_and(Location::is_built_in);
                return self.in_repository(name, wanted, is_root, from_built_in);
            }
            Locator::Oci(written) => {
                let (reference, folder) = address::split_folder(written);
                let folder = address::decoded(folder);
                if !oci::Reference::parse(reference)?.is_pinned() {
                    let mut listing = self.in_registry(reference, wanted)?;
                    listing.offers.iter_mut().for_each(|offer| offer.folder.clone_from(&folder));
                    return Ok(Ok(listing));
                }
                let name = name.unwrap_or_else(|| "package".into());
                self.intern(written, additions, |catalog| {
                    at_address(reference, &folder, &name, catalog)
                })?
            }
            Locator::Git(written, kind) => {
                let wish = git::Wish::new(written, *kind, name, request)?;
                if wish.is_for_tags(wanted) {
                    return wish.tags(&self.catalog, wanted).map(Ok);
                }
                let commit = wish.commit(&self.catalog)?;
                title = format!("{title}, at its {}", wish.reference());
                self.intern(&wish.identity(&commit), additions, |catalog| {
                    wish.open(&commit, catalog)
                })?
            }
            Locator::Chart { chart, repo } => {
                return self.catalog.charts(chart, repo.as_deref(), wanted);
            }
            Locator::Path(path, kind) => match locate(base.as_ref(), path) {
                Ok(location) => self.at_location(location, *kind, name, request)?,
                Err(problem) => return Ok(Err(problem)),
            },
            Locator::Url(address) => {
                let name = name.unwrap_or_else(|| "package".into());
                let load = |catalog: &mut Catalog<'_>| at_address(address, "", &name, catalog);
                self.intern(address, additions, load)
                    .map_err(|error| with_git_hint(error, address))?
            }
            Locator::Resolved(name) => match resolved_package(resolved.as_ref(), name) {
                Ok((identity, package)) => self.intern(&identity, additions, |_| {
                    Ok(Candidate::among(package.clone(), resolved.clone()))
                })?,
                Err(problem) => return Ok(Err(problem)),
            },
        };

        let offer = self.candidates.get(only).map(|it| Offer::loaded(only, &it.package));
        Ok(Ok(Listing { title, offers: Vec::from_iter(offer), rule: Rule::Packages }))
    }

    fn at_location(
        &mut self,
        location: Location,
        kind: Option<Kind>,
        name: Option<String>,
        Request { disable, additions, .. }: &Request,
    ) -> Result<usize, Error> {
        // An operator package is the same whatever it is called, so a cycle closes.
        let is_named = kind.is_none() && open::is_package(&location);
        let name = name.filter(|_| !is_named).unwrap_or_else(|| default_name(&location.identity()));
        let identity = format!("{} {kind:?} {disable:?} {name}", location.identity());
        self.intern(&identity, additions, |catalog| open(location, kind, &name, disable, catalog))
    }

    fn in_registry(&mut self, reference: &str, wanted: &Requirement) -> Result<Listing, Error> {
        let source = address::redacted(reference);
        match self.catalog.cached(last_name(reference), &source, wanted, None) {
            Some(listing) => Ok(listing),
            None => self.catalog.in_registry(reference, &source, wanted, None),
        }
    }

    fn repository(&mut self, built_in: bool) -> Result<Rc<Repository>, Error> {
        let [in_use, own] = &mut self.repositories;
        let cached = if built_in { own } else { in_use };
        let repository = match cached.take() {
            Some(repository) => repository,
            None if built_in => Rc::new(Repository::built_in()),
            None => Rc::new(Repository::choose(self.catalog.options)?),
        };
        Ok(Rc::clone(cached.insert(repository)))
    }

    /// The built-in packages serve each other, and any name that the repository in use lacks, except
    /// the one that the user asked of `--repo`.
    fn in_repository(
        &mut self,
        name: &str,
        wanted: &Requirement,
        is_root: bool,
        from_built_in: bool,
    ) -> Result<Listed, Error> {
        let asked = self.catalog.options.repo.as_deref();
        if !from_built_in {
            if let Some(registry) = asked.filter(|repo| oci::is_reference(repo)) {
                return self.in_registry(&catalog::beneath(registry, name), wanted).map(Ok);
            }
            if let Some(listing) = self.catalog.cached(name, IN_USE, wanted, None) {
                return Ok(Ok(listing));
            }
        }

        let first = self.repository(from_built_in)?;
        let is_listed = first.lists(name);
        // A package of that name that does not load must not be passed over in silence.
        let broken = first.skipped_for(name);
        if !is_listed {
            Error::unless_empty(broken.clone())?;
        }
        self.passed_over.extend(broken);
        let falls_back = !(is_listed || is_root && asked.is_some());
        let repository = if falls_back { self.repository(true)? } else { Rc::clone(&first) };
        let source = if repository.is_built_in() { BUILT_IN } else { IN_USE };
        if let Some(listing) = catalog::in_repository(&repository, name, source, wanted)? {
            return Ok(Ok(listing));
        }

        let problem = Problem::new(format!("it is not in {}", first.title));
        Ok(Err(match first.skipped.first() {
            _ if is_root && self.catalog.options.host.path(name).exists() => problem.hint(format!("for the local one, write ./{name}")),
            Some(skipped) => problem.hint(format!("a package there does not load: {skipped}")),
            None => problem
                .hint("`kadenz search` lists the packages, --repo names another repository, and ./ starts a path")
                .suggesting(name, first.names().into_iter().filter(|known| *known != name)),
        }))
    }
}

/// The package whose OperatorVersion is `name`, with its identity.
fn resolved_package<'r>(
    resolved: Option<&'r Rc<Resolved>>,
    name: &str,
) -> Result<(String, &'r Package), Problem> {
    let found = resolved.and_then(|it| Some((it.identity(name), it.packages.get(name)?)));
    found.ok_or_else(|| {
        let title = resolved.map_or("the graph", |resolved| &resolved.title);
        Problem::new(format!("it is not in {title}"))
            .hint("install it from its package, with --skip-instance if need be")
    })
}

fn locate(base: Option<&Location>, path: &str) -> Result<Location, Problem> {
    let location = match base {
        Some(base) => base.join(path)?,
        None => Location::Disk(PathBuf::from(path)),
    };
    if location.exists() || base.is_none() && path == "-" {
        return Ok(location);
    }
    if oci::is_reference(path) || address::is_http(path) {
        return Err(Problem::new("this key takes a path or a git address")
            .hint("name a download under `package`"));
    }
    if path.contains("://") || address::lacks_scheme(path) {
        let problem = Problem::new("it is no address that can be downloaded from");
        return Err(problem.hint("start it with https://, http://, oci:// or git+https://"));
    }
    let start = if base.is_some() {
        "the folder of the package that names it"
    } else {
        "the working folder"
    };
    Err(Problem::new(format!("{} does not exist", location.origin()))
        .hint(format!("a path starts from {start}")))
}

/// A name for what is at `path`, from its last part.
pub(super) fn default_name(path: &str) -> String {
    let identity = path.to_lowercase();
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

/// A repository's web page, or a git address as kustomize writes it, is taken for an archive's URL.
fn with_git_hint(error: Error, url: &str) -> Error {
    if archive::has_archive_name(&address::redacted(url)) {
        return error;
    }
    error.each_explained(|problem| {
        let hints = problem
            .hint
            .take()
            .into_iter()
            .chain(["for a git repository, write git+ in front".into()]);
        problem.hint = Some(hints.collect::<Vec<_>>().join("; "));
    })
}

/// The package at a URL, or at a registry's tag or digest.
fn at_address(
    address: &str,
    folder: &str,
    name: &str,
    catalog: &mut Catalog<'_>,
) -> Result<Candidate, Error> {
    let (source, downloads) = (address::redacted(address), &catalog.options.downloads);
    // The lock file has no queries, so it cannot tell whether one has changed.
    let lock = catalog.binding_lock().into_iter().filter(|_| !address.contains('?'));
    let locked = lock.flat_map(|lock| &lock.packages).find(|pin| pin.source == source);
    let cached = locked.and_then(|pin| downloads.cached(&pin.digest, &source));
    let archive = cached.map_or_else(|| downloads.archive(address), Ok)?;

    let mut candidate = open::downloaded(&archive, folder, None, name, catalog)?;
    let pin = Pin { source, digest: archive.digest, ..Offer::loaded(0, &candidate.package).pin };
    candidate.pins.push(pin);
    Ok(candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_files_count_once_however_often_they_are_loaded() {
        let options = Options::default();
        let mut store = Store::new(&options);
        let mut load = |byte: u8| {
            let files = Files::from([("chart.tgz".into(), vec![byte; limits::GRAPH_BYTES / 2])]);
            store.count(&mut Package { files: files.into(), ..Package::default() }).is_ok()
        };
        assert_eq!([0, 0, 0, 1, 2].map(&mut load), [true, true, true, true, false]);
    }
}
