//! Gives a chart the subcharts that its `charts/` lacks, as `helm dependency build` would, in memory.

use kadenz_fetch::address;
use kadenz_object::{Problem, hash, items, text};
use kadenz_render::version::Range;
use serde_json::{Value, json};

use super::chart::{Chart, DEPTH, METADATA, at_root, scalar};
use crate::location::Location;
use crate::{Error, Files, archive, files, logins};

/// A subchart to get.
pub(crate) struct Missing {
    pub name: String,
    /// A range, or the version of the chart's lock file.
    pub version: String,
    /// An address, `file://` and a path, or the name of a repository.
    pub repository: String,
    pub is_locked: bool,
}

/// Where the subcharts in repositories and registries come from.
pub(crate) trait Supplier {
    /// The address of a repository that is named as `@name` or `alias:name`; any other as it is.
    fn address_of(&self, repository: &str) -> Result<String, Error>;

    /// The subchart's archive.
    fn download(&mut self, missing: &Missing) -> Result<Vec<u8>, Error>;
}

/// The `files` of the chart at `location`, with all its subcharts.
pub(crate) fn completed(
    files: Files,
    location: &Location,
    supplier: &mut dyn Supplier,
) -> Result<Files, Error> {
    nested(files, location, supplier, 0)
}

fn nested(
    files: Files,
    location: &Location,
    supplier: &mut dyn Supplier,
    depth: usize,
) -> Result<Files, Error> {
    let origin = location.origin();
    let chart = Chart::read(files, &origin)?;
    let missing = missing(&chart, &origin, supplier)?;
    let mut files = chart.files;

    for wanted in missing {
        let fetched = match (wanted.repository.strip_prefix("file://"), location) {
            (Some(_), _) if depth >= DEPTH => Err(Problem::new(format!(
                "subcharts nest deeper than the limit of {DEPTH}"
            ))
            .hint("two charts may name each other")
            .into()),
            (Some(path), _) => from_folder(location, path, &wanted, supplier, depth),
            (None, Location::Disk(path)) if path.is_dir() => supplier.download(&wanted),
            (None, Location::Packed { archive, .. }) if archive.is_checkout => supplier.download(&wanted),
            (None, _) => Err(Problem::new("a chart in an archive must bring its subcharts")
                .hint("run `helm dependency build` before the archive is made, or unpack it and install the folder")
                .into()),
        };

        let file = fetched.and_then(|bytes| Ok((file_name(&bytes, &wanted)?, bytes)));
        // In a cycle, each round would say the same.
        let explained = |error| if depth == 0 { wanted.explain(error, &origin) } else { error };
        files.extend([file.map_err(explained)?]);
    }
    Ok(files)
}

impl Missing {
    fn explain(&self, error: Error, origin: &str) -> Error {
        let Self { name, version, .. } = self;
        let from = address::redacted(&self.repository);
        let lead = format!(
            "the subchart {name:?} is missing from charts/, and {name} {version} cannot be taken from {from}"
        );
        let file = format!("{origin}/{METADATA}");
        error.explained(|problems| match problems.as_mut_slice() {
            [only] if only.file.is_none() => {
                (only.message, only.file) = (format!("{lead}: {}", only.message), Some(file));
            }
            _ => problems.push(Problem::new(lead).in_file(file)),
        })
    }
}

/// As for Helm, a subchart is there if one of its name is. One with no repository cannot be fetched.
fn missing(chart: &Chart, origin: &str, supplier: &dyn Supplier) -> Result<Vec<Missing>, Error> {
    let is_missing = |entry: &&Value| {
        !text(entry, "/repository").is_empty()
            && chart.subcharts.iter().all(|subchart| subchart.name != text(entry, "/name"))
    };
    if !chart.dependencies.iter().any(|entry| is_missing(&entry)) {
        return Ok(Vec::new());
    }
    let locked = locked(chart, origin, supplier)?;
    let wanted = |entry: &Value| Missing {
        name: scalar(entry, "name"),
        version: scalar(entry, "version"),
        repository: scalar(entry, "repository"),
        is_locked: locked.is_some(),
    };
    Ok(locked
        .as_ref()
        .unwrap_or(&chart.dependencies)
        .iter()
        .filter(is_missing)
        .map(wanted)
        .collect())
}

/// The entries of the chart's lock file, if it has one. A stale one is refused, as Helm refuses it.
fn locked(
    chart: &Chart,
    origin: &str,
    supplier: &dyn Supplier,
) -> Result<Option<Vec<Value>>, Error> {
    let names = [("requirements.lock", "requirements.yaml"), ("Chart.lock", METADATA)];
    let found =
        names.into_iter().find_map(|(lock, list)| Some((lock, list, chart.files.get(lock)?)));
    let Some((name, list, bytes)) = found else { return Ok(None) };
    let file = format!("{origin}/{name}");
    let lock = files::document(bytes, &file)?;
    let entries = items(&lock, "/dependencies");

    // Helm 2 hashed the list as written. Later ones hash it with addresses for names, and the lock too.
    let mut addressed = chart.dependencies.clone();
    for repository in addressed.iter_mut().filter_map(|entry| entry.get_mut("repository")) {
        let address = supplier.address_of(repository.as_str().unwrap_or_default());
        *repository = address.map_err(|error| error.in_file(&format!("{origin}/{list}")))?.into();
    }
    let hashed = [
        format!("[{},{}]", as_go_json(&addressed), as_go_json(entries)),
        format!(r#"{{"dependencies":{}}}"#, as_go_json(&chart.dependencies)),
    ];
    let digest = text(&lock, "/digest").trim_start_matches("sha256:");
    if hashed.iter().any(|json| hash::of(None, json.as_bytes()) == digest) {
        return Ok(Some(entries.to_vec()));
    }
    Err(Problem::new(format!("the lock file is out of sync with the dependencies in {list}"))
        .in_file(file)
        .hint("run `helm dependency update` in the chart's folder, or delete the lock file")
        .into())
}

/// Dependencies byte for byte as Go writes Helm's type for them.
fn as_go_json(dependencies: &[Value]) -> String {
    const FIELDS: [&str; 8] =
        ["name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias"];
    let field = |entry: &Value, key: &str| {
        let mut value = match key {
            "tags" | "enabled" | "import-values" => entry.get(key)?.clone(),
            _ => scalar(entry, key).into(),
        };
        value.sort_all_objects();
        let is_empty = [Value::Null, json!(""), json!(false), json!([])].contains(&value);
        (!is_empty || matches!(key, "name" | "repository")).then(|| format!("\"{key}\":{value}"))
    };
    let object = |entry| {
        let fields: Vec<_> = FIELDS.iter().filter_map(|key| field(entry, key)).collect();
        format!("{{{}}}", fields.join(","))
    };
    let json = format!("[{}]", dependencies.iter().map(object).collect::<Vec<_>>().join(","));
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape)
}

/// The archive of the chart at `path`. From inside an archive, a path cannot leave it.
fn from_folder(
    parent: &Location,
    path: &str,
    wanted: &Missing,
    supplier: &mut dyn Supplier,
    depth: usize,
) -> Result<Vec<u8>, Error> {
    let location = parent.join(path)?;
    if !location.has(METADATA) {
        let problem = Problem::new(format!("there is no chart at {}", location.origin()));
        return Err(problem
            .hint("a path starts from the folder of the chart that names it")
            .into());
    }
    let mut files = nested(super::files_at(&location)?, &location, supplier, depth + 1)?;
    logins::remove(&mut files)?;
    let chart = Chart::read(files, &location.origin())?;
    let range = Range::parse(&wanted.version).map_err(|why| Problem::new(why.to_string()))?;
    if !range.matches(&chart.version) {
        let hint = "change the version, or run `helm dependency update` if it is locked";
        return Err(Problem::new(format!("its version is {}", chart.version)).hint(hint).into());
    }
    chart.pack()
}

/// Where Helm would put the archive.
fn file_name(bytes: &[u8], wanted: &Missing) -> Result<String, Error> {
    let chart = Chart::read(at_root(archive::read(bytes, &wanted.name)?), &wanted.name)?;
    if chart.name != wanted.name {
        return Err(Problem::new(format!("the chart there is named {:?}", chart.name)).into());
    }
    Ok(format!("charts/{}-{}.tgz", chart.name, chart.version))
}
