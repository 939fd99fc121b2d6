//! `kadenz repo`: the repositories that package names are looked up in, and their indexes.

use std::path::PathBuf;

use kadenz_package::HostEnv;
use kadenz_package::repository::{self, BUILT_IN, Config, INDEX_FILE, Index, Repository};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::TrustArgs;

/// Add, list and choose repositories, or index a folder of archives
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  kadenz repo add team https://packages.example.org\n  kadenz repo context team"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add a repository of packages or of Helm charts
    Add {
        name: String,

        /// An http, https or file URL, or a folder
        url: String,

        /// Do not check that it can be read
        #[arg(short = 'f', long)]
        skip_check: bool,
    },
    /// List the repositories; * marks the one in use
    #[command(alias = "ls")]
    List,
    /// Remove a repository
    #[command(visible_alias = "rm")]
    Remove {
        name: String,
    },
    /// Choose the repository in use
    Context {
        name: String,
    },
    Index(IndexArgs),
}

/// Write the index.yaml of a folder of archives
#[derive(Debug, clap::Args)]
struct IndexArgs {
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Where the archives will be served [default: beside the index]
    #[arg(long, conflicts_with = "url_repo")]
    url: Option<String>,

    /// As --url, from an added repository
    #[arg(long, value_name = "NAME")]
    url_repo: Option<String>,

    /// Keep the other versions that the repository at this address lists
    #[arg(long, value_name = "URL", conflicts_with = "merge_repo")]
    merge: Option<String>,

    /// As --merge, from an added repository
    #[arg(long, value_name = "NAME")]
    merge_repo: Option<String>,

    /// Replace the folder's index
    #[arg(short = 'w', long)]
    overwrite: bool,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let done = match self.action {
            Action::Add { name, url, skip_check } => {
                let (home, url) =
                    (global.home()?, repository::absolute_address(&url, &HostEnv::from_process())?);
                Config::read(&home)?.add(&name, &url)?;
                if !skip_check {
                    Repository::open(&url, &TrustArgs::default().downloads(global)).map_err(
                        |error| {
                            Failure::from(error)
                                .hint("check the address, or add it anyway with --skip-check")
                        },
                    )?;
                }
                Config::update(&home, |config| config.add(&name, &url))?;
                format!(
                    "added {name}; use it with `--repo {name}`, or always with `{} repo context {name}`",
                    global.command()
                )
            }
            Action::Remove { name } => {
                Config::update(&global.home()?, |config| config.remove(&name))?;
                format!("removed {name}")
            }
            Action::Context { name } => {
                Config::update(&global.home()?, |config| config.set_context(&name))?;
                format!("using {name}")
            }
            Action::Index(args) => args.run(global)?,
            Action::List => {
                output::write(table(&Config::read(&global.home()?)?));
                return Ok(());
            }
        };
        output::line(clean_line(&done));
        Ok(())
    }
}

fn table(config: &Config) -> String {
    let added = config.repositories.iter().map(|named| (named.name.as_str(), named.shown_url()));
    let all = [(BUILT_IN, "(part of this program)".to_owned())].into_iter().chain(added);
    let marked = |name| format!("{}{name}", if name == config.context() { "*" } else { "" });
    output::table(&["NAME", "URL"], all.map(|(name, url)| vec![marked(name), url]))
}

impl IndexArgs {
    fn run(self, global: &Global) -> Result<String> {
        let path = self.folder.join(INDEX_FILE);
        if path.exists() && !self.overwrite {
            return Err(Failure::usage(format!("{} exists", path.display()))
                .hint("--overwrite replaces it"));
        }

        let added =
            |name: &String| -> Result<_> { Ok(Config::read(&global.home()?)?.get(name)?.clone()) };
        // An index is published, so it gets no credentials.
        let url = self
            .url_repo
            .as_ref()
            .map(added)
            .transpose()?
            .map(|named| named.shown_url())
            .or(self.url);
        let merge =
            self.merge_repo.as_ref().map(added).transpose()?.map(|named| named.url).or(self.merge);

        let mut index = Index::of_archives(&self.folder, url.as_deref())?;
        if let Some(address) = merge {
            let downloads = TrustArgs::default().downloads(global);
            index.merge(Repository::open(&address, &downloads)?.into_portable_index()?);
        }
        let versions = index.entries.values().flatten().count();
        if versions == 0 {
            let hint = format!(
                "`{} package create DIR --destination {}` makes one",
                global.command(),
                self.folder.display()
            );
            return Err(Failure::usage(format!("{} holds no .tgz archive", self.folder.display()))
                .hint(hint));
        }

        index.write(&path)?;
        Ok(format!(
            "wrote {} with {versions} {}",
            path.display(),
            if versions == 1 { "version" } else { "versions" }
        ))
    }
}
