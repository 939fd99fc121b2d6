//! The rules of a `.helmignore` file, read as Helm reads them.

use glob::{MatchOptions, Pattern};
use kadenz_object::{Problem, yaml};

use crate::files::file_name;

pub(super) const FILE: &str = ".helmignore";
/// Helm's own rule, and version control, which would change the digest with every commit.
const ALWAYS: [&str; 2] = ["templates/.?*", ".git"];

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    /// It is matched against the whole path, not only the last part.
    anchored: bool,
    only_folders: bool,
    /// As in Helm, and unlike git, `!x` ignores whatever is not `x`.
    negated: bool,
}

impl Rules {
    /// Reads the file of the chart at `origin`.
    pub(super) fn parse(bytes: &[u8], origin: &str) -> Result<Self, Problem> {
        let file = format!("{origin}/{FILE}");
        let text = yaml::decode(bytes).map_err(|problem| problem.in_file(&file))?;
        let lines = text.lines().map(str::trim).chain(ALWAYS).zip(1..);
        let rules = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let read = |(line, number)| {
            Rule::parse(line).map_err(|cause| Problem::new(cause).in_file(&file).at_line(number))
        };
        rules.map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Whether this file or folder is left out.
    pub(super) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().any(|rule| {
            let subject = if rule.anchored { path } else { file_name(path) };
            let matches =
                (is_folder || !rule.only_folders) && rule.pattern.matches_with(subject, options);
            matches != rule.negated
        })
    }

    /// Whether this file, or a folder above it, is left out.
    pub(super) fn excludes(&self, file: &str) -> bool {
        let mut folders = file.match_indices('/').filter_map(|(end, _)| file.get(..end));
        self.ignores(file, false) || folders.any(|folder| self.ignores(folder, true))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        if line.contains("**") {
            return Err("Helm does not support `**` in this file".into());
        }
        let text = line.strip_prefix('!').unwrap_or(line);
        let path = text.strip_suffix('/').unwrap_or(text);
        let glob = path.strip_prefix('/').unwrap_or(path).replace("[^", "[!");
        Ok(Self {
            pattern: Pattern::new(&glob)
                .map_err(|cause| format!("not a valid pattern: {}", cause.msg))?,
            anchored: path.contains('/'),
            only_folders: text.ends_with('/'),
            negated: line.starts_with('!'),
        })
    }
}
