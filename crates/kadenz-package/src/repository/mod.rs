//! Repositories: the built-in packages, a folder of packages, or an index with its archives,
//! which are packages or charts.

mod charts;
mod config;
mod index;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use kadenz_fetch::address;
use kadenz_object::Problem;
use kadenz_render::version;
use url::Url;

use self::charts::ChartIndex;
pub use self::config::{Config, Named};
pub use self::index::{Entry, INDEX_FILE, Index};
use crate::downloads::{Archive, Downloads, Expected, Remote};
use crate::error::shown;
use crate::format::{self, OPERATOR_FILE};
pub use crate::location::BUILT_IN;
use crate::location::{ArchiveContent, Location};
use crate::{Error, Files, HostEnv, Options, folder};

static OPERATORS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../operators");

/// A repository whose index has been read.
#[derive(Debug)]
pub struct Repository {
    /// What messages call it.
    pub title: String,
    /// Empty in a repository of charts.
    index: Index,
    /// Why packages of a folder are missing from the index.
    pub skipped: Vec<Problem>,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// Archives, at addresses that may be relative to this one of the index.
    Archives(Remote),
    /// The same, listed in Helm's format.
    Charts(Remote, ChartIndex),
    /// Packages at hand, by their only address.
    Packages(BTreeMap<String, Location>),
}

impl Repository {
    /// The repository that `--repo` names: one added here or to Helm, a URL or a folder. Else the one
    /// in use.
    pub fn choose(options: &Options) -> Result<Self, Error> {
        let repo = options.repo.as_deref();
        let open = |address: &str| match normalize(address)? {
            Address::Path(path) => Self::on_disk(&options.host.path(path)),
            Address::Remote => Self::open(address, &options.downloads),
        };
        if let Some(address) = repo.filter(|repo| repo.contains(['/', '@'])) {
            return open(address);
        }

        let config = config(options)?;
        let name = repo.unwrap_or(config.context());
        match config.get(name) {
            _ if name == BUILT_IN => Ok(Self::built_in()),
            Ok(named) => open(&named.url).map_err(|error| {
                error.explained(|problems| {
                    if let Some(last) = problems.last_mut().filter(|_| repo.is_none()) {
                        last.hint = Some(format!(
                            "{name} is the repository in use; `--repo {BUILT_IN}` needs no network"
                        ));
                    }
                })
            }),
            Err(_) if repo.is_some() && options.host.path(name).is_dir() => open(name),
            Err(problem) => open(options.downloads.helm_repository(name)?.ok_or(problem)?),
        }
    }

    /// The repository at an `http`, `https` or `file` URL, or in a folder.
    pub fn open(address: &str, downloads: &Downloads) -> Result<Self, Error> {
        if let Address::Path(path) = normalize(address)? {
            return Self::on_disk(&path);
        }
        let mut at = downloads.remote(address)?;
        if !at.url.path().ends_with(".yaml") {
            at.url.set_path(&format!("{}/{INDEX_FILE}", at.url.path().trim_end_matches('/')));
        }
        let bytes = downloads.index(&at)?;
        Self::of_index(address::redacted(address), &at.to_string(), &bytes, at)
    }

    fn on_disk(path: &Path) -> Result<Self, Error> {
        let file = if path.is_file() { path.to_owned() } else { path.join(INDEX_FILE) };
        if !file.exists() {
            return Ok(Self::of_packages(shown(path), packages_in(path)?));
        }
        let at = Url::from_file_path(folder::real(&file)?);
        let at = at
            .map_err(|()| Error::unreadable(&file, std::io::Error::other("its path has no URL")))?;
        Self::of_index(
            shown(path),
            &shown(&file),
            &folder::read_file(&file)?,
            Remote::anonymous(at),
        )
    }

    fn of_index(title: String, file: &str, bytes: &[u8], at: Remote) -> Result<Self, Error> {
        let (index, content) = match ChartIndex::parse(file, bytes)? {
            Some(charts) => (Index::default(), Content::Charts(at, charts)),
            None => (Index::parse(file, bytes)?, Content::Archives(at)),
        };
        Ok(Self { title, index, skipped: Vec::new(), content })
    }

    /// Whether it is a Helm repository. A chart's version is then an entry's `operator_version`.
    pub fn holds_charts(&self) -> bool {
        matches!(self.content, Content::Charts(..))
    }

    pub(crate) fn lists(&self, name: &str) -> bool {
        self.index.entries.contains_key(name) || self.holds_charts() && self.names().contains(&name)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        match &self.content {
            Content::Charts(_, charts) => charts.names().collect(),
            _ => self.index.entries.keys().map(String::as_str).collect(),
        }
    }

    /// The versions of `name` that are on offer, newest first.
    pub(crate) fn versions(&self, name: &str) -> Result<Vec<Entry>, Error> {
        match &self.content {
            Content::Charts(_, charts) => Ok(charts.versions(name)?),
            _ => Ok(self.index.versions(name).cloned().collect()),
        }
    }

    /// The packages whose name holds `text`: every version, or of each the one that is installed when
    /// none is asked for.
    pub fn search(&self, text: &str, all_versions: bool) -> Result<Vec<Entry>, Error> {
        let is_default = |entry: &Entry| {
            !self.holds_charts()
                || version::parse(&entry.operator_version).is_some_and(|it| it.pre.is_empty())
        };
        let (text, mut found) = (text.to_lowercase(), Vec::new());
        for name in self.names().into_iter().filter(|name| name.to_lowercase().contains(&text)) {
            let versions = self.versions(name)?;
            if all_versions {
                found.extend(versions);
            } else {
                found.extend(versions.into_iter().find(is_default));
            }
        }
        for url in found.iter_mut().flat_map(|entry| &mut entry.urls) {
            *url = address::split_login(url).0;
        }
        Ok(found)
    }

    /// The packages that are built into the program.
    pub fn built_in() -> Self {
        let mut files = Files::new();
        let mut pending = vec![&OPERATORS];
        while let Some(folder) = pending.pop() {
            pending.extend(folder.dirs());
            files.extend(folder.files().map(|file| (shown(file.path()), file.contents().to_vec())));
        }
        let archive = Arc::new(ArchiveContent {
            files,
            origin: BUILT_IN.into(),
            identity: BUILT_IN.into(),
            ..ArchiveContent::default()
        });
        let at = |folder: &Dir<'_>| Location::Packed {
            archive: Arc::clone(&archive),
            path: shown(folder.path()),
        };
        Self::of_packages("the built-in packages".into(), OPERATORS.dirs().map(at).collect())
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(&self.content, Content::Packages(packages) if packages.values().any(Location::is_built_in))
    }

    fn of_packages(title: String, locations: Vec<Location>) -> Self {
        let (mut index, mut skipped, mut packages) =
            (Index::default(), Vec::new(), BTreeMap::new());
        for location in locations {
            let origin = location.origin();
            let added =
                location.clone().opened().and_then(|opened| format::load(&opened)).and_then(
                    |loaded| {
                        let entry = Entry::of(&loaded.package, origin.clone());
                        Ok(index.add(entry).map_err(|problem| problem.in_file(&origin))?)
                    },
                );
            match added {
                Ok(()) => _ = packages.insert(origin, location),
                Err(error) => skipped.extend(error.problems()),
            }
        }
        Self { title, index, skipped, content: Content::Packages(packages) }
    }

    /// Why packages whose folder or archive is named `name`, or `name-<version>`, were skipped.
    pub(crate) fn skipped_for(&self, name: &str) -> Vec<Problem> {
        let is_about = |problem: &Problem| {
            let inside = Path::new(problem.file.as_ref()?).strip_prefix(&self.title).ok()?;
            let rest = inside.iter().next()?.to_str()?.strip_prefix(name)?;
            Some(
                rest.is_empty()
                    || rest.strip_prefix('-')?.starts_with(|c: char| c.is_ascii_digit()),
            )
        };
        self.skipped.iter().filter(|problem| is_about(problem) == Some(true)).cloned().collect()
    }

    /// The index with addresses that hold wherever it is copied to.
    pub fn into_portable_index(mut self) -> Result<Index, Error> {
        if self.holds_charts() {
            let problem = Problem::new("it lists charts, not packages").in_file(self.title);
            return Err(problem.hint("index charts with `helm repo index`").into());
        }
        if let Content::Archives(at) = &self.content
            && at.url.scheme() != "file"
            && let Ok(base) = Url::parse(&at.to_string())
        {
            for url in self.index.entries.values_mut().flatten().flat_map(|entry| &mut entry.urls) {
                *url = base.join(url).map_or(url.clone(), Into::into);
            }
        }
        Ok(self.index)
    }

    /// Where one version is, in a repository that has no index.
    pub(crate) fn local_location(&self, entry: &Entry) -> Option<&Location> {
        let Content::Packages(packages) = &self.content else { return None };
        packages.get(entry.urls.first()?)
    }

    /// The archive of one version. It must have the index's digest, or the `locked` one.
    pub(crate) fn download(
        &self,
        entry: &Entry,
        locked: Option<&str>,
        downloads: &Downloads,
    ) -> Result<Archive, Error> {
        match &self.content {
            Content::Archives(index) | Content::Charts(index, _) if !entry.urls.is_empty() => {
                downloads.listed(index, &entry.urls, Expected { listed: &entry.digest, locked })
            }
            _ => {
                let message = format!("{} {} has no address", entry.name, entry.operator_version);
                Err(Error::failed(
                    Problem::new(message).in_file(&self.title).hint("add `urls` to the index"),
                ))
            }
        }
    }
}

fn config(options: &Options) -> Result<Config, Error> {
    Ok(options.home.as_deref().map(Config::read).transpose()?.unwrap_or_default())
}

/// The address of the repository that was added as `name`, to Helm or else here.
pub(crate) fn added(name: &str, options: &Options) -> Result<Option<String>, Error> {
    match options.downloads.helm_repository(name)? {
        Some(address) => Ok(Some(address.to_owned())),
        None => Ok(config(options)?.get(name).ok().map(|named| named.url.clone())),
    }
}

/// The address of a chart repository, which may be written as `@name` or `alias:name`.
pub(crate) fn address_of(written: &str, options: &Options) -> Result<String, Error> {
    let Some(name) = written.strip_prefix('@').or(written.strip_prefix("alias:")) else {
        return Ok(written.to_owned());
    };
    let unknown = Problem::new(format!("there is no repository {name}"));
    Ok(added(name, options)?
        .ok_or_else(|| unknown.hint(format!("add it with `helm repo add {name} URL`")))?)
}

enum Address {
    Remote,
    Path(PathBuf),
}

fn normalize(address: &str) -> Result<Address, Problem> {
    let invalid = |why: &str| {
        Problem::new(format!("not a repository's address: {why}"))
            .hint("give an http://, https:// or file:// URL, or a folder")
    };
    if address::lacks_scheme(address) {
        return Err(invalid("it has no scheme"));
    }
    if !address.contains("://") && !address.starts_with("file:") {
        return Ok(Address::Path(address.into()));
    }

    let url = Url::parse(&address::split_login(address).0)
        .map_err(|cause| invalid(&cause.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(Address::Remote),
        "file" => {
            url.to_file_path().map(Address::Path).map_err(|()| invalid("the path is not absolute"))
        }
        "oci" => Err(invalid("oci:// has no index")
            .hint("a registry needs no adding: log in with `helm registry login`, and install oci://host/path/name")),
        other => Err(invalid(&format!("{other}:// has no index"))),
    }
}

/// `address` as it is stored, so that it holds in any working folder.
pub fn absolute_address(address: &str, host: &HostEnv) -> Result<String, Error> {
    match normalize(address)? {
        Address::Path(path) if !address.starts_with("file:") => {
            std::path::absolute(host.path(&path))
                .map(|path| shown(&path))
                .map_err(|cause| Error::unreadable(&path, cause))
        }
        _ => Ok(address.to_owned()),
    }
}

/// The unpacked packages and the archives of a folder, down to `<name>/<version>/operator`.
fn packages_in(root: &Path) -> Result<Vec<Location>, Error> {
    let mut found = Vec::new();
    let mut level = vec![root.to_owned()];
    for _ in 0..3 {
        for folder in std::mem::take(&mut level) {
            for path in index::children(&folder)? {
                if index::is_archive(&path) || path.join(OPERATOR_FILE).exists() {
                    found.push(Location::Disk(path));
                } else if path.is_dir() {
                    level.push(path);
                }
            }
        }
    }
    Ok(found)
}
