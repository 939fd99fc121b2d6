//! Which versions of a package are asked for.

use kadenz_object::Problem;
use kadenz_render::version::{self, Range};

pub(crate) fn parse_range(written: &str) -> Result<Range, Problem> {
    Range::parse(written).map_err(|cause| {
        Problem::new(format!("{written:?} is not a version range: {cause}"))
            .hint("write it as 1.2.3, ^1.2 or \">=1.2 <2\"")
    })
}

/// The versions that will do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requirement {
    range: Range,
    /// The range as the author wrote it.
    written: String,
    /// Versions asked for by their text; empty for any.
    version: String,
    app_version: String,
}

impl Requirement {
    /// A dependency's way to ask: by a `range`, which the author wrote as `written`.
    pub(super) fn within(range: Range, written: String) -> Self {
        Self { range, written, ..Self::default() }
    }

    /// KUDO's way to ask: by the text of each version. A `version` such as `^1.2` is a range.
    pub(crate) fn named(version: &str, app_version: &str) -> Self {
        let any =
            Self { written: version.into(), app_version: app_version.into(), ..Self::default() };
        match Range::parse(version) {
            Ok(range) if version::parse(version).is_none() => Self { range, ..any },
            _ => Self { version: version.into(), ..any },
        }
    }

    /// Helm's way to ask: `1.2` is a range too.
    pub(crate) fn as_range(&self) -> Self {
        match Range::parse(&self.written) {
            Ok(range) => Self { range, version: String::new(), ..self.clone() },
            Err(_) => self.clone(),
        }
    }

    pub(crate) fn of_any_app(&self) -> Self {
        Self { app_version: String::new(), ..self.clone() }
    }

    pub(crate) fn is_any(&self) -> bool {
        self.range.is_any() && self.version.is_empty()
    }

    /// Whether `version` is the very text that was asked for.
    pub(crate) fn is_exactly(&self, version: &str) -> bool {
        self.written.trim() == version
    }

    /// The text that was asked for, if it could be that of a version.
    pub(crate) fn exact_version(&self) -> Option<&str> {
        Some(self.written.trim()).filter(|text| version::parse(text).is_some())
    }

    /// Whether one version is asked for with its build, as in `1.0.0+up2`.
    pub(crate) fn names_build(&self) -> bool {
        version::parse(&self.written).is_some_and(|version| !version.build.is_empty())
    }

    pub(crate) fn allows(&self, version: &str, app_version: &str) -> bool {
        (self.version.is_empty() || self.version == version)
            && self.allows_app(app_version)
            && self.range.matches(version)
    }

    pub(crate) fn allows_app(&self, app_version: &str) -> bool {
        self.app_version.is_empty() || self.app_version == app_version
    }

    /// `name` with these versions, for messages.
    pub(crate) fn describe(&self, name: &str) -> String {
        let app = if self.app_version.is_empty() {
            String::new()
        } else {
            format!(" (app {})", self.app_version)
        };
        format!("{name} {}", self.written).trim_end().to_owned() + &app
    }
}
