//! All that loading may know of the machine that it runs on.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use age::x25519::Identity;
use kadenz_object::Problem;

/// The root folder and the variables that a loader is given.
///
/// A command takes them [from its process](Self::from_process). The default has no variables, so
/// templates see none, and no login or proxy is found.
#[derive(Clone, Default)]
pub struct HostEnv {
    /// Where a relative path in a package argument or a repository's address starts. If empty, such
    /// a path stays as it was typed, also in messages, and so starts from the working folder.
    pub root: PathBuf,
    /// By default, those that the variables lead to.
    pub keys: Keys,
    variables: BTreeMap<OsString, OsString>,
}

impl HostEnv {
    /// The variables and the working folder of this process. Only a binary should call this.
    pub fn from_process() -> Self {
        Self::default().with_variables(std::env::vars_os())
    }

    /// The same, with these variables set as well.
    #[must_use]
    pub fn with_variables(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.variables
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The variables that are Unicode.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let text = |(name, value): (&OsString, &OsString)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        };
        self.variables.iter().filter_map(text).collect()
    }

    /// What a path that the user typed stands for.
    pub fn path(&self, typed: impl AsRef<Path>) -> PathBuf {
        self.root.join(typed)
    }

    /// Every variable, for the environment of a program.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    /// Those of the named variables that are set, for the environment of a program.
    pub(crate) fn only(&self, names: &[&str]) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter().filter(move |(name, _)| names.iter().any(|wanted| *name == wanted))
    }
}

/// A variable may be secret.
impl fmt::Debug for HostEnv {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("HostEnv").field("root", &self.root).finish_non_exhaustive()
    }
}

/// What encrypted files are opened with.
#[derive(Clone, Default)]
pub struct Keys {
    is_unused: bool,
    is_confined: bool,
    is_given: bool,
    /// Found on first use, since a command may have to ask the user for them.
    pub(crate) identities: Arc<OnceLock<Result<Vec<Identity>, Problem>>>,
}

impl Keys {
    /// Leaves the files encrypted, for work that reads no value and installs nothing.
    pub fn unused() -> Self {
        Self { is_unused: true, ..Self::default() }
    }

    /// The age identities in these texts, and no others.
    pub fn given(texts: &[String]) -> Self {
        let identities = Arc::new(OnceLock::from(Ok(crate::sops::identities_in(texts))));
        Self { is_confined: true, is_given: true, identities, ..Self::default() }
    }

    pub(crate) fn is_given(&self) -> bool {
        self.is_given
    }

    /// For files that came in an archive. The `sops` program is not run for them, since it would
    /// contact the servers that a file names.
    pub(crate) fn confine(&mut self) {
        self.is_confined = true;
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.is_confined
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.is_unused
    }
}
