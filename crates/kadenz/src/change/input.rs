//! Loads what `apply`, `diff` and `render` are given: manifests, or one package of any kind.

use std::path::{Path, PathBuf};

use kadenz_package::source::{self, Kind, manifests};
use kadenz_package::{Environment, Graph, HostEnv};

use crate::failure::{self, Failure, Result};
use crate::global::Global;
use crate::output;
use crate::source_args::{EnvironmentArg, SourceArgs, blocking};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct InputArgs {
    /// Files and folders of manifests, `-` for standard input, or one package, chart or kustomization, also at a git or oci:// address
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Keep the files that @TEMPLATE@ expands in a temporary folder, and name it
    #[arg(long)]
    debug: bool,

    #[command(flatten)]
    pub environment: EnvironmentArg,
    #[command(flatten)]
    source: SourceArgs,
}

impl InputArgs {
    /// What the environment says of the root, if one is chosen. Nothing is decrypted.
    pub async fn environment(&self, global: &Global) -> Result<Option<Environment>> {
        let mut input = self.clone();
        input.source.leaves_encrypted = true;
        match self.environment.name {
            Some(_) => Ok(input.load(global, None).await?.environment),
            None => Ok(None),
        }
    }

    /// Manifests take `name` as the name of their package.
    pub async fn load(&self, global: &Global, name: Option<&str>) -> Result<Graph> {
        let source =
            &SourceArgs { environment: self.environment.name.clone(), ..self.source.clone() };
        if let [only] = self.paths.as_slice()
            && let Some(word) = only.to_str().filter(|word| !word.contains(['/', '.']))
            && word != "-"
            && only.exists()
        {
            // A chart has no use for `--repo` but to be found there, so as in Helm the flag wins.
            if self.source.repo.is_some()
                && only.join("Chart.yaml").is_file()
                && !only.join("operator.yaml").exists()
            {
                return resolve(global, source, word, name).await;
            }
            output::note(format!("note: using ./{word}, not a package from a repository"));
        }
        match self.paths.as_slice() {
            [] => Err(Failure::usage("there is nothing to apply")
                .hint("name files, folders or a package, or `-` for standard input")),
            [only] if only != Path::new("-") && !only.exists() => {
                resolve(global, source, &only.to_string_lossy(), name).await
            }
            [only] if !matches!(source::kind(only)?, Kind::Manifests) => {
                // To the resolver, a bare word is never local.
                let path = Path::new(".").join(only);
                let path = if only.components().count() > 1 { only } else { &path };
                resolve(global, source, &path.to_string_lossy(), name).await
            }
            _ if source.environment.is_some() => Err(Failure::usage(
                "--env needs a package with an operator.yaml, and these are manifests",
            )
            .hint("make them a dependency of one")),
            _ => self.manifests(name.unwrap_or("manifests")).await,
        }
    }

    async fn manifests(&self, name: &str) -> Result<Graph> {
        let options = manifests::Options {
            name: name.into(),
            env: HostEnv::from_process().variables(),
            host: HostEnv::from_process(),
            debug_folder: self.debug.then(debug_folder).transpose()?,
            ..manifests::Options::default()
        };
        let paths = self.paths.clone();
        loaded(move || manifests::load(&paths, &options).map(Graph::single)).await
    }
}

/// Resolves a package argument. A folder that has no name of its own takes `name`.
pub async fn resolve(
    global: &Global,
    source: &SourceArgs,
    argument: &str,
    name: Option<&str>,
) -> Result<Graph> {
    let mut options = source.options(global)?;
    options.name = name.unwrap_or_default().into();
    let argument = argument.to_owned();
    loaded(move || kadenz_package::resolve(&argument, &options)).await
}

async fn loaded(
    load: impl FnOnce() -> Result<Graph, kadenz_package::Error> + Send + 'static,
) -> Result<Graph> {
    let graph = blocking(load).await?;
    graph.warnings().for_each(failure::warn_about);
    Ok(graph)
}

/// Only its owner can read it, since expanded files may hold secrets.
fn debug_folder() -> Result<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let mut builder = tempfile::Builder::new();
    builder.prefix("kadenz-").permissions(std::fs::Permissions::from_mode(0o700));
    let folder = builder
        .tempdir()
        .map_err(|error| Failure::io("write to", &std::env::temp_dir(), error))?
        .keep();
    output::note(format!("the expanded files are kept in {}", folder.display()));
    Ok(folder)
}

/// The name of an Instance of `operator` for which the user gave none.
pub fn default_instance(operator: &str) -> Result<String> {
    let name = format!("{operator}-instance");
    match kadenz_api::names::check_instance_name(&name) {
        Ok(()) => Ok(name),
        Err(why) => {
            Err(Failure::usage(format!("the name {name} {why}")).hint("choose one with --instance"))
        }
    }
}
