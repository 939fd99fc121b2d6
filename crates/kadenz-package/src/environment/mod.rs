//! Environments: how one stack differs between, say, staging and production.
//!
//! An environment is a file `environments/<name>.yaml` over those that it extends. What it says of
//! dependencies goes into the packages of the graph, so nothing of any other environment is
//! published. What it says of the root is an [`Environment`].

pub(crate) mod overrides;

use kadenz_object::Problem;

use crate::error::listed;
use crate::format::{self, EnvironmentFile, OPERATOR_FILE, Overrides};
use crate::location::Location;
use crate::values::{self, Parameter};
use crate::{Environment, Error, HostEnv, Keys, Package, Place};

pub(crate) const FOLDER: &str = "environments";
const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

impl Environment {
    /// The parameters that `package` lacks, or would refuse.
    pub(crate) fn faults(&self, package: &Package, keys: &Keys) -> Vec<Problem> {
        let known = || package.spec.parameters.iter().map(|it| it.name.as_str());
        let fault = |(name, given): (&String, &Parameter)| {
            let Some(mut parameter) = package.spec.parameter(name).cloned() else {
                let problem =
                    given.place.problem(format!("{} has no parameter {name}", package.name()));
                return Some(problem.hint("declare it in params.yaml").suggesting(name, known()));
            };
            if given.secret.is_some() && keys.is_unused() {
                return None;
            }
            parameter.secret |= given.secret.is_some();
            let why = kadenz_render::params::check(&parameter, &given.text).err()?;
            Some(given.place.problem(why).hint(format!("give {name} another value")))
        };
        self.parameters.iter().filter_map(fault).collect()
    }
}

pub(crate) struct Loaded {
    pub environment: Environment,
    pub overrides: Overrides,
    pub warnings: Vec<Problem>,
}

/// The environments of the package at `root`.
pub(crate) fn names(root: &Location) -> Result<Vec<String>, Error> {
    let name = |(path, bytes): (String, Vec<u8>)| {
        let (name, extension) = path.strip_prefix(FOLDER)?.strip_prefix('/')?.rsplit_once('.')?;
        let is_one = !name.contains('/')
            && EXTENSIONS.contains(&extension)
            && format::is_environment(&bytes);
        is_one.then(|| name.to_owned())
    };
    Ok(root.read(&[FOLDER])?.into_iter().filter_map(name).collect())
}

/// The environment `name` of the package at `root`.
pub(crate) fn load(root: &Location, name: &str, host: &HostEnv) -> Result<Loaded, Error> {
    let mut environment = Environment { name: name.into(), ..Environment::default() };
    let (mut overrides, mut warnings) = (Overrides::at(root), Vec::new());

    for (path, file) in chain(root, name)?.into_iter().rev() {
        environment.instance = file.instance.or(environment.instance);
        environment.namespace = file.namespace.or(environment.namespace);
        if let Some(waves) = file.waves {
            (environment.waves, environment.waves_place) = waves;
        }

        for (relative, place) in &file.parameter_files {
            let named = values::NamedFile::beside(root, FOLDER, relative, place)?;
            environment.parameters.extend(named.parameters(host)?);
        }
        for (name, (text, place)) in file.parameters {
            match text {
                Some(text) => {
                    let parameter = Parameter {
                        text,
                        place,
                        origin: path.clone(),
                        secret: None,
                        salt: String::new(),
                    };
                    environment.parameters.insert(name, parameter)
                }
                None => environment.parameters.remove(&name),
            };
        }

        overrides.push(&path, file.dependencies);
        warnings.extend(file.warnings);
    }
    Ok(Loaded { environment, overrides, warnings })
}

/// The environment and then each that it extends, with their paths from the root.
fn chain(root: &Location, name: &str) -> Result<Vec<(String, EnvironmentFile)>, Error> {
    let (mut files, mut seen) = (Vec::new(), Vec::<String>::new());
    let mut next = Some((name.to_owned(), Place { file: root.origin(), line: None }));

    while let Some((name, asked_at)) = next {
        if let Some(start) = seen.iter().position(|it| *it == name) {
            let cycle = [seen.split_off(start), vec![name]].concat().join(" -> ");
            let problem = asked_at.problem(format!("the environments extend each other: {cycle}"));
            return Err(problem.hint("remove one `extends`").into());
        }

        let (path, bytes) = find(root, &name, &asked_at)?;
        let file = format::read_environment(&root.join(&path)?.origin(), &bytes)?;
        next = file.extends.clone();
        seen.push(name);
        files.push((path, file));
    }
    Ok(files)
}

fn find(root: &Location, name: &str, asked_at: &Place) -> Result<(String, Vec<u8>), Error> {
    let paths = EXTENSIONS.map(|extension| format!("{FOLDER}/{name}.{extension}"));
    let is_name = !name.is_empty() && !name.contains(['/', '\\']);
    if is_name && let Some(found) = root.read(&paths.each_ref().map(String::as_str))?.pop_first() {
        return Ok(found);
    }

    let known = names(root)?;
    let hint = if known.is_empty() {
        format!("write {FOLDER}/{name}.yaml beside {OPERATOR_FILE}")
    } else {
        format!("its environments: {}", listed(&known))
    };
    let problem = asked_at.problem(format!("there is no environment {name:?}")).hint(hint);
    Err(problem.suggesting(name, known.iter().map(String::as_str)).into())
}
