//! A fault in what a user wrote: where it is, what it is, and what to try.

use std::fmt;

/// Shown as `file:line:column: message`, with the parts that are known. The hint is not shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Problem {
    pub file: Option<String>,
    /// Counted from 1.
    pub line: Option<usize>,
    /// Counted from 1, in characters.
    pub column: Option<usize>,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    #[must_use]
    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    #[must_use]
    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), column: None, ..self }
    }

    #[must_use]
    pub fn at(self, line: usize, column: usize) -> Self {
        Self { line: Some(line), column: Some(column), ..self }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the candidate that `word` may be a misspelling of, if there is one.
    #[must_use]
    pub fn suggesting<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match suggest(word, candidates) {
            Some(close) => self.hint(format!("did you mean `{close}`?")),
            None => self,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line, self.column) {
            (Some(file), Some(line), Some(column)) => write!(out, "{file}:{line}:{column}: "),
            (Some(file), Some(line), None) => write!(out, "{file}:{line}: "),
            (Some(file), None, _) => write!(out, "{file}: "),
            (None, Some(line), _) => write!(out, "line {line}: "),
            (None, None, _) => Ok(()),
        }?;
        out.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// The candidate closest to `word`, ignoring case, if it is close enough to be a slip.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 256;
    if word.len() > LONGEST {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_shows_the_parts_of_its_place_that_are_known() {
        let problem = || Problem::new("bad").hint("not shown");
        for (problem, shown) in [
            (problem(), "bad"),
            (problem().at(2, 3), "line 2: bad"),
            (problem().in_file("a"), "a: bad"),
            (problem().in_file("a").at_line(2), "a:2: bad"),
            (problem().in_file("a").at(2, 3), "a:2:3: bad"),
        ] {
            assert_eq!(problem.to_string(), shown);
        }
    }

    #[test]
    fn only_close_words_are_suggested() {
        for (word, expected) in [
            ("neds", Some("needs")),
            ("nmae", Some("name")),
            ("node_count", Some("NODE_COUNT")),
            ("version", None),
        ] {
            assert_eq!(suggest(word, ["name", "needs", "NODE_COUNT"]), expected, "{word}");
        }
    }
}
