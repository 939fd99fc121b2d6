//! Where a package argument or a dependency says that a package is.

use kadenz_fetch::{address, git, oci};

use crate::source::Kind;

/// Where a package is looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Locator {
    /// By name, in the repository in use.
    Repository(String),
    /// Relative to the package that asks, and of the kind that it names, if any.
    Path(String, Option<Kind>),
    Url(String),
    Oci(String),
    /// Of the kind that it names, if any.
    Git(String, Option<Kind>),
    /// In a chart repository or registry.
    Chart {
        chart: String,
        repo: Option<String>,
    },
    /// By the name of its OperatorVersion, among packages that were resolved together.
    Resolved(String),
}

impl Locator {
    /// Reads a package argument. A bare word is never a path.
    pub(crate) fn of(argument: &str) -> Self {
        let argument = argument.to_owned();
        if oci::is_reference(&argument) {
            Self::Oci(argument)
        } else if git::is_address(&argument) {
            Self::Git(argument, None)
        } else if address::is_http(&argument) {
            Self::Url(argument)
        } else if argument.contains(std::path::is_separator) || matches!(&*argument, "." | "..") {
            Self::Path(argument, None)
        } else {
            Self::Repository(argument)
        }
    }

    /// Reads what a dependency names under the key of a kind: a path, or a git address.
    pub(crate) fn of_folder(written: String, kind: Kind) -> Self {
        match git::is_address(&written) {
            true => Self::Git(written, Some(kind)),
            false => Self::Path(written, Some(kind)),
        }
    }

    /// Whether the package is found without a repository or a download.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Path(..) | Self::Resolved(_))
    }

    /// The source as the author wrote it, without credentials.
    pub(crate) fn shown(&self) -> String {
        match self {
            Self::Repository(text) | Self::Path(text, _) if address::lacks_scheme(text) => {
                format!("***@{}", text.rsplit('@').next().unwrap_or_default())
            }
            Self::Repository(text) | Self::Path(text, _) | Self::Resolved(text) => {
                address::masked(text)
            }
            Self::Git(text, _) => match git::Address::parse(text) {
                Ok(parsed) if parsed.folder.is_empty() => parsed.repository(),
                Ok(parsed) => format!("{}//{}", parsed.repository(), parsed.folder),
                Err(error) => error.place,
            },
            Self::Url(text) | Self::Oci(text) | Self::Chart { chart: text, .. } => {
                address::redacted(text)
            }
        }
    }
}
