//! Repositories: the built-in packages, a folder of packages, or an index with its archives.

mod config;
mod index;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use kadenz_render::Problem;
use url::Url;

pub use self::config::{Config, Named};
pub use self::index::{Entry, INDEX_FILE, Index};
use crate::error::shown;
use crate::format::{self, OPERATOR_FILE};
use crate::location::{Location, Packed};
use crate::{Error, Files, folder, graph, http};

/// The name of the packages that are built into the program.
pub const BUILT_IN: &str = "builtin";

static OPERATORS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../operators");

/// A repository whose index has been read.
#[derive(Debug)]
pub struct Repository {
    /// What messages call it.
    pub title: String,
    pub index: Index,
    /// Why packages of a folder are missing from the index.
    pub skipped: Vec<Problem>,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// Archives, at addresses that may be relative to this one of the index.
    Archives(Url),
    /// Packages at hand, by their only address.
    Packages(BTreeMap<String, Location>),
}

impl Repository {
    /// The repository that `--repo` names: an added one, a URL or a folder. Else the one in use.
    pub fn choose(home: Option<&Path>, repo: Option<&str>) -> Result<Self, Error> {
        if let Some(address) = repo.filter(|repo| repo.contains(std::path::is_separator)) {
            return Self::open(address);
        }
        let config = home.map(Config::read).transpose()?.unwrap_or_default();
        let name = repo.unwrap_or(config.context());
        match config.get(name) {
            _ if name == BUILT_IN => Ok(Self::built_in()),
            Ok(named) => Self::open(&named.url).map_err(|mut error| {
                if let Some(last) = error.problems.last_mut().filter(|_| repo.is_none()) {
                    last.hint = Some(format!(
                        "{name} is the repository in use; `--repo {BUILT_IN}` needs no network"
                    ));
                }
                error
            }),
            Err(_) if repo.is_some() && Path::new(name).is_dir() => Self::open(name),
            Err(problem) => Err(problem.into()),
        }
    }

    /// The repository at an `http`, `https` or `file` URL, or in a folder.
    pub fn open(address: &str) -> Result<Self, Error> {
        let url = match normalize(address)? {
            Address::Path(path) => return Self::on_disk(&path),
            Address::Remote(url) => url,
        };
        let mut at = url.clone();
        if !url.path().ends_with(".yaml") {
            at.set_path(&format!("{}/{INDEX_FILE}", url.path().trim_end_matches('/')));
        }
        let index = Index::parse(&http::redacted(at.as_str()), &http::get(at.as_str())?)?;
        Ok(Self {
            title: http::redacted(address),
            index,
            skipped: Vec::new(),
            content: Content::Archives(at),
        })
    }

    fn on_disk(path: &Path) -> Result<Self, Error> {
        let file = if path.is_file() { path.to_owned() } else { path.join(INDEX_FILE) };
        if !file.exists() {
            return Ok(Self::of_packages(shown(path), packages_in(path)?));
        }
        let index = Index::parse(&shown(&file), &folder::read_file(&file)?)?;
        let at = Url::from_file_path(folder::real(&file)?);
        let at = at.map_err(|()| Error::unreadable(&file, "its path has no URL"))?;
        Ok(Self { title: shown(path), index, skipped: Vec::new(), content: Content::Archives(at) })
    }

    /// The packages that are built into the program.
    pub fn built_in() -> Self {
        let mut files = Files::new();
        let mut pending = vec![&OPERATORS];
        while let Some(folder) = pending.pop() {
            pending.extend(folder.dirs());
            files.extend(folder.files().map(|file| (shown(file.path()), file.contents().to_vec())));
        }
        let archive =
            Arc::new(Packed { files, origin: BUILT_IN.into(), identity: BUILT_IN.into() });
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
                Err(error) => skipped.extend(error.problems),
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
    pub fn into_portable_index(mut self) -> Index {
        if let Content::Archives(at) = &self.content
            && at.scheme() != "file"
            && let Ok(base) = Url::parse(&http::redacted(at.as_str()))
        {
            for url in self.index.entries.values_mut().flatten().flat_map(|entry| &mut entry.urls) {
                *url = base.join(url).map_or(url.clone(), Into::into);
            }
        }
        self.index
    }

    /// The files of one version. Its addresses are tried in turn, and its digest is verified.
    pub(crate) fn fetch(&self, entry: &Entry) -> Result<Location, Error> {
        let mut failure = Error { problems: Vec::new(), usage: false };
        for url in &entry.urls {
            let found = match &self.content {
                Content::Archives(index) => download(index, url, &entry.digest),
                Content::Packages(packages) => match packages.get(url) {
                    Some(location) => location.clone().opened(),
                    None => continue,
                },
            };
            match found {
                Ok(location) => return Ok(location),
                Err(error) => failure.problems.extend(error.problems),
            }
        }
        if failure.problems.is_empty() {
            let message = format!("{} {} has no address", entry.name, entry.operator_version);
            failure
                .problems
                .push(Problem::new(message).in_file(&self.title).hint("add `urls` to the index"));
        }
        Err(failure)
    }
}

enum Address {
    Remote(Url),
    Path(PathBuf),
}

fn normalize(address: &str) -> Result<Address, Problem> {
    let invalid = |why: &str| {
        Problem::new(format!("not a repository's address: {why}"))
            .hint("give an http://, https:// or file:// URL, or a folder")
    };
    if !address.contains("://") && !address.starts_with("file:") {
        return Ok(Address::Path(address.into()));
    }
    let url = Url::parse(address).map_err(|cause| invalid(&cause.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(Address::Remote(url)),
        "file" => {
            url.to_file_path().map(Address::Path).map_err(|()| invalid("the path is not absolute"))
        }
        other => Err(invalid(&format!("{other}:// has no index"))),
    }
}

/// `address` as it is stored, so that it holds in any working folder.
pub fn absolute_address(address: &str) -> Result<String, Error> {
    match normalize(address)? {
        Address::Path(path) if !address.starts_with("file:") => std::path::absolute(&path)
            .map(|path| shown(&path))
            .map_err(|cause| Error::unreadable(&path, cause)),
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

fn download(index: &Url, url: &str, digest: &str) -> Result<Location, Error> {
    let fault = |message: String| {
        Error::failed(Problem::new(message).in_file(http::redacted(index.as_str())))
    };
    let mut url = index
        .join(url)
        .map_err(|cause| fault(format!("an archive's address is not valid: {cause}")))?;
    if url.origin() == index.origin() && url.username().is_empty() {
        // The index's credentials serve for its own server only. Both calls succeed on any HTTP address.
        let _ = (url.set_username(index.username()), url.set_password(index.password()));
    }
    let origin = http::redacted(url.as_str());
    let bytes = match (url.scheme(), url.to_file_path()) {
        ("http" | "https", _) => http::get(url.as_str())?,
        ("file", Ok(path)) if index.scheme() == "file" => folder::read_file(&path)?,
        _ => {
            return Err(fault(format!(
                "an archive must be at an http or https address, not {origin}"
            )));
        }
    };
    let (found, listed) = (graph::sha256(&bytes), digest.trim_start_matches("sha256:"));
    if !listed.is_empty() && !listed.eq_ignore_ascii_case(&found) {
        return Err(Error::failed(
            Problem::new(format!("the archive's digest is {found}, but the index lists {listed}"))
                .in_file(origin)
                .hint("it was damaged or replaced; if on purpose, run `kadenz repo index` again"),
        ));
    }
    Location::unpack(&bytes, &origin)
}
