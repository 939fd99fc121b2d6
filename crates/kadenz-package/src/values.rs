//! Values files and parameter files, decrypted if they are encrypted. They are never templates.

use std::collections::BTreeMap;

use kadenz_object::Problem;
use kadenz_object::leaves::{self, Layer, Pointers};
use kadenz_render::params;

use crate::location::Location;
use crate::sops::{self, Document};
use crate::{Error, HostEnv, Place, archive, folder};

/// A parameter's value from a file. It has no `Debug`, since it may be secret.
#[derive(Clone)]
pub struct Parameter {
    pub text: String,
    pub place: Place,
    /// The file, as `get values --origin` names it.
    pub origin: String,
    /// Its leaves that were encrypted, if any were. The empty pointer is the whole value.
    pub secret: Option<Pointers>,
    /// Of the file, if it was encrypted: a secret to hash the value with.
    pub salt: String,
}

/// Reads a values file of the user's own, which messages call `file`.
pub fn read_values(file: &str, bytes: &[u8], host: &HostEnv) -> Result<Layer, Problem> {
    sops::document(bytes, host).and_then(layer).map_err(|problem| problem.in_file(file))
}

/// As [`read_values`], for a parameter file.
pub fn read_parameters(
    file: &str,
    bytes: &[u8],
    host: &HostEnv,
) -> Result<BTreeMap<String, Parameter>, Problem> {
    let read = sops::document(bytes, host).and_then(|document| parameters(&document, file, file));
    read.map_err(|problem| problem.in_file(file))
}

/// Where a package keeps the values files of a dependency, among its files.
pub(crate) fn folder_of(dependency: &str) -> String {
    format!("values/{dependency}/")
}

fn layer(Document { node, secret, salt }: Document) -> Result<Layer, Problem> {
    if !node.is_null() && node.as_map().is_none() {
        return Err(Problem::new("a values file must be a mapping").hint("write `key: value`"));
    }
    Ok(Layer { values: node.to_value(), secret, salt })
}

fn parameters(
    document: &Document,
    file: &str,
    origin: &str,
) -> Result<BTreeMap<String, Parameter>, Problem> {
    let mut texts = params::read_node(&document.node)?;
    let mut parameters = BTreeMap::new();
    for (key, _) in document.node.as_map().unwrap_or_default() {
        let prefix = leaves::child("", key.name());
        let beneath = document.secret.iter().filter_map(|at| at.strip_prefix(&prefix));
        let secret: Pointers =
            beneath.filter(|it| it.is_empty() || it.starts_with('/')).map(Into::into).collect();

        let parameter = Parameter {
            text: texts.remove(&key.text).unwrap_or_default(),
            place: Place { file: file.into(), line: Some(key.line) },
            origin: origin.into(),
            salt: document.salt.clone(),
            secret: (!secret.is_empty()).then_some(secret),
        };
        parameters.insert(key.text.clone(), parameter);
    }
    Ok(parameters)
}

/// A file that `operator.yaml` or an environment names.
pub(crate) struct NamedFile {
    location: Location,
    /// Its path from the package's folder.
    pub origin: String,
    pub named_at: Place,
}

impl NamedFile {
    /// `path` starts from `folder` of the package at `root`.
    pub(crate) fn beside(
        root: &Location,
        folder: &str,
        path: &str,
        named_at: &Place,
    ) -> Result<Self, Problem> {
        let at_its_name =
            |problem: Problem| Problem { hint: problem.hint, ..named_at.problem(problem.message) };
        let location = root.join(folder).and_then(|it| it.join(path)).map_err(at_its_name)?;
        if !location.exists() {
            let problem = named_at.problem(format!("{} does not exist", location.origin()));
            return Err(problem.hint("a path starts from the folder of the file that names it"));
        }
        let origin = archive::join(folder, path).unwrap_or_else(|| path.into());
        Ok(Self { location, origin, named_at: named_at.clone() })
    }

    pub(crate) fn shown(&self) -> String {
        self.location.origin()
    }

    pub(crate) fn values(&self, host: &HostEnv) -> Result<Layer, Error> {
        Ok(layer(self.document(host)?).map_err(|problem| problem.in_file(self.shown()))?)
    }

    pub(crate) fn parameters(&self, host: &HostEnv) -> Result<BTreeMap<String, Parameter>, Error> {
        let read = parameters(&self.document(host)?, &self.shown(), &self.origin);
        Ok(read.map_err(|problem| problem.in_file(self.shown()))?)
    }

    fn document(&self, host: &HostEnv) -> Result<Document, Error> {
        let mut host = host.clone();
        let bytes = match &self.location {
            Location::Disk(path) => folder::read_file(path)?,
            Location::Packed { archive, path } => {
                host.keys.confine();
                archive.check(path, |_, _| true)?;
                let is_folder = || self.named_at.problem(format!("{} is a folder", self.shown()));
                archive.files.get(path).cloned().ok_or_else(is_folder)?
            }
        };
        let document = sops::document(&bytes, &host);
        Ok(document.map_err(|problem| problem.in_file(self.shown()))?)
    }
}
