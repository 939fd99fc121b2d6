//! What repositories and registries offer, and what the lock file and the cache spare us asking.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use kadenz_fetch::address;
use kadenz_fetch::oci::{self, Reference};
use kadenz_object::Problem;
use kadenz_render::version;

use super::choice::{self, Rule};
use super::offer::{Artifact, Offer, last_name};
use crate::downloads::Archive;
use crate::error::listed;
use crate::format::Requirement;
use crate::lock::{Lock, Pin, Update};
use crate::repository::{self, Entry, Repository};
use crate::source::Kind;
use crate::{Error, Options};

pub(super) struct Catalog<'a> {
    pub options: &'a Options,
    /// Content must match it.
    pub lock: Option<Lock>,
    /// The dependencies for which the lock does not count.
    pub update: Update,
    /// The path of the dependency that is being looked for or loaded.
    pub asking: String,
    /// Versions in the lock come before newer ones.
    pub prefer_locked: bool,
    /// Children that need a repository or a download are left out.
    pub local_only: bool,
    /// By address.
    repositories: HashMap<String, Rc<Repository>>,
    /// The versions in a registry's repository, by its address.
    tags: HashMap<String, Vec<String>>,
}

/// Every version at a source.
pub(super) struct Listing {
    /// What messages call the source.
    pub title: String,
    pub offers: Vec<Offer>,
    pub rule: Rule,
}

/// A listing, or why there is none, as the end of a sentence.
pub(super) type Listed = Result<Listing, Problem>;

impl<'a> Catalog<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        let (repositories, tags, update, asking) = Default::default();
        Self {
            options,
            lock: None,
            update,
            asking,
            prefer_locked: true,
            local_only: false,
            repositories,
            tags,
        }
    }

    /// The lock, unless the dependency at hand is being updated.
    pub(super) fn binding_lock(&self) -> Option<&Lock> {
        self.lock.as_ref().filter(|_| !self.update.covers(&self.asking))
    }

    pub(super) fn preferred(&self) -> Option<Cow<'_, Lock>> {
        self.binding_lock()
            .filter(|_| self.prefer_locked)
            .map(|lock| lock.for_dependency(&self.asking))
    }

    /// The versions of a listing that will do; never empty. Else why none does.
    pub(super) fn choose(
        &self,
        listing: &Listing,
        wanted: &Requirement,
    ) -> Result<Vec<Offer>, Problem> {
        let Listing { title, offers, rule } = listing;
        let wanted = if *rule == Rule::Charts { wanted.of_any_app() } else { wanted.clone() };
        let chosen = choice::choose(offers, *rule, &wanted, self.preferred().as_deref());
        if !chosen.is_empty() {
            return Ok(chosen);
        }
        let mut hint = format!("the versions there: {}", listed(offers.iter().map(Offer::shown)));
        if *rule != Rule::Packages
            && offers.iter().any(|offer| wanted.allows(&offer.pin.version, ""))
        {
            hint += "; as in Helm, a pre-release or a tag such as v1.0.0 must be asked for by name";
        }
        Err(Problem::new(format!("no such version is in {title}")).hint(hint))
    }

    /// The locked versions of `name` at `source`, if they will do and are all in the cache. Then the
    /// source need not be asked.
    pub(super) fn cached(
        &self,
        name: &str,
        source: &str,
        wanted: &Requirement,
        kind: Option<Kind>,
    ) -> Option<Listing> {
        let fits = |pin: &&Pin| {
            (pin.name.as_str(), pin.source.as_str()) == (name, source)
                && wanted.allows(&pin.version, &pin.app_version)
                && (!wanted.names_build() || wanted.is_exactly(&pin.version))
        };
        let offer = |pin: &Pin| {
            let archive = self
                .options
                .downloads
                .cached(&pin.digest, &format!("{name}-{}.tgz", pin.version))?;
            let offer = Offer::new(
                name,
                source,
                (&pin.version, &pin.app_version),
                Artifact::Cached(Rc::new(archive)),
            );
            Some(Offer { kind, ..offer })
        };

        let offers: Vec<_> =
            self.preferred()?.packages.iter().filter(fits).map(offer).collect::<Option<_>>()?;
        let rule = if kind == Some(Kind::Chart) { Rule::Charts } else { Rule::Packages };
        (!offers.is_empty()).then(|| Listing { title: source.into(), offers, rule })
    }

    /// The versions of a chart. Either `repo` is given, or `chart` starts with `oci://`.
    pub(super) fn charts(
        &mut self,
        chart: &str,
        repo: Option<&str>,
        wanted: &Requirement,
    ) -> Result<Listed, Error> {
        let source = chart_source(chart, repo);
        if let Some(listing) = self.cached(last_name(chart), &source, wanted, Some(Kind::Chart)) {
            return Ok(Ok(listing));
        }
        let repo = repo.map(|repo| repository::address_of(repo, self.options)).transpose()?;
        match repo {
            _ if oci::is_reference(chart) => self.in_registry(chart, &source, wanted, Some(Kind::Chart)).map(Ok),
            Some(repo) if oci::is_reference(&repo) => {
                self.in_registry(&beneath(&repo, chart), &source, wanted, Some(Kind::Chart)).map(Ok)
            }
            Some(repo) if address::is_http(&repo) => {
                let repository = self.repository_at(&repo)?;
                let listing = in_repository(&repository, chart, &source, wanted)?;
                Ok(listing.ok_or_else(|| {
                    Problem::new(format!("it is not in {}", repository.title))
                        .hint("`kadenz search --repo URL` lists a repository's charts")
                        .suggesting(chart, repository.names())
                }))
            }
            _ => Err(Problem::new(format!("the chart {chart:?} needs the address of its repository"))
                .hint("give an https:// or oci:// address or @name, or start a local chart's path with ./")
                .into()),
        }
    }

    /// An offer's archive. A loaded candidate has none, nor has a commit.
    pub(super) fn archive(&self, offer: &Offer) -> Result<Archive, Error> {
        let downloads = &self.options.downloads;
        match &offer.artifact {
            Artifact::Loaded(_) | Artifact::Git(..) => {
                Err(Error::failed(Problem::new("the package has no archive")))
            }
            Artifact::Listed(repository, entry) => {
                let locked = self.binding_lock().and_then(|lock| lock.find(&offer.pin));
                repository.download(entry, locked.map(|pin| pin.digest.as_str()), downloads)
            }
            Artifact::Oci(reference) => {
                downloads.pull(&reference.clone().at_version(&offer.pin.version)?)
            }
            Artifact::Cached(archive) => Ok(Archive::clone(archive)),
        }
    }

    fn repository_at(&mut self, address: &str) -> Result<Rc<Repository>, Error> {
        if let Some(known) = self.repositories.get(address) {
            return Ok(Rc::clone(known));
        }
        let repository = Rc::new(Repository::open(address, &self.options.downloads)?);
        self.repositories.insert(address.into(), Rc::clone(&repository));
        Ok(repository)
    }

    /// The versions in a registry's repository; only the tag's, if the address has one.
    pub(super) fn in_registry(
        &mut self,
        address: &str,
        source: &str,
        wanted: &Requirement,
        kind: Option<Kind>,
    ) -> Result<Listing, Error> {
        let reference = Reference::parse(address)?;
        let exact = wanted.exact_version();
        let versions = match (&reference.tag, self.tags.get(address)) {
            (Some(tag), _) => vec![oci::version_of(tag)],
            (None, Some(known)) => known.clone(),
            (None, None) => match self.options.downloads.tags(&reference, exact.is_some())? {
                Some(tags) => {
                    let versions = tags.iter().map(|tag| oci::version_of(tag));
                    let versions = version::newest_first(versions, String::as_str);
                    self.tags.entry(address.into()).or_insert(versions).clone()
                }
                // Helm asks for no list when it is given a version, so it needs no right to one.
                None => exact.into_iter().map(str::to_owned).collect(),
            },
        };

        let offer = |version: &String| Offer {
            kind,
            ..Offer::new(
                last_name(address),
                source,
                (version, ""),
                Artifact::Oci(reference.clone()),
            )
        };
        let offers = versions.iter().map(offer).collect();
        let is_strict = kind == Some(Kind::Chart) && !reference.is_pinned();
        Ok(Listing {
            title: source.into(),
            offers,
            rule: if is_strict { Rule::ChartTags } else { Rule::Tags },
        })
    }
}

/// The versions of `name` in a repository, if it has any.
pub(super) fn in_repository(
    repository: &Rc<Repository>,
    name: &str,
    source: &str,
    wanted: &Requirement,
) -> Result<Option<Listing>, Error> {
    let entries = repository.versions(name)?;
    if entries.is_empty() {
        return Ok(None);
    }
    let offer = |entry: &Entry, app_version: &str| {
        let artifact = Artifact::Listed(Rc::clone(repository), entry.clone());
        Offer::new(name, source, (&entry.operator_version, app_version), artifact)
    };
    let (rule, offers) = if repository.holds_charts() {
        // A chart is ranked and locked by its own version alone.
        let entries = entries.iter().filter(|entry| wanted.allows_app(&entry.app_version));
        (
            Rule::Charts,
            entries.map(|entry| Offer { kind: Some(Kind::Chart), ..offer(entry, "") }).collect(),
        )
    } else {
        (Rule::Packages, entries.iter().map(|entry| offer(entry, &entry.app_version)).collect())
    };
    Ok(Some(Listing { title: repository.title.clone(), offers, rule }))
}

/// What the lock file calls the place of a chart.
pub(super) fn chart_source(chart: &str, repo: Option<&str>) -> String {
    let chart = address::redacted(chart);
    repo.map_or(chart.clone(), |repo| format!("{} {chart}", address::redacted(repo)))
}

/// The address of `name` in a registry's folder.
pub(super) fn beneath(registry: &str, name: &str) -> String {
    format!("{}/{name}", registry.trim_end_matches('/'))
}
