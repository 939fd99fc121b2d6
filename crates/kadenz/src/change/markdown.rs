//! A preview as a comment for a pull request: a summary, and then the diffs, folded.
//!
//! Whatever came from a package or a cluster stands in a code span, a code block or escaped HTML,
//! so it can add no markup, link or mention.

use std::collections::BTreeMap;

use kadenz_ops::change::Action;

use crate::diagram::svg::escape;
use crate::output::{clean, clean_line};

/// GitHub takes 65,536 characters. The rest is room for what a workflow adds.
const LARGEST: usize = 60_000;
/// What each list of the summary may take.
const LIST_BYTES: usize = 12_000;
/// A diff is left out sooner than cut to less than this.
const SMALLEST_DIFF: usize = 600;
/// Longer lines are cut.
const LINE_CHARS: usize = 400;

/// What would change in one cluster.
pub struct Section {
    pub context: String,
    pub entries: Vec<Entry>,
    /// Errors and warnings, each with the word for which it is.
    pub remarks: Vec<(&'static str, String)>,
    /// Whether all of the tree was looked at.
    pub is_whole: bool,
}

pub struct Entry {
    pub object: String,
    pub action: Action,
    /// Such as `will be configured`.
    pub what: String,
    pub hunks: String,
}

pub fn comment(instance: &str, sections: &[Section]) -> String {
    let budget = LIST_BYTES / sections.len().max(1);
    let mut text = format!("### Changes to {}\n", code(instance));
    sections.iter().for_each(|section| text += &summary(section, budget));

    let is_many = sections.len() > 1;
    let entries = sections.iter().flat_map(|it| it.entries.iter().map(move |entry| (it, entry)));
    let entries: Vec<_> = entries.filter(|(_, entry)| !entry.hunks.is_empty()).collect();
    let sizes: Vec<_> = entries.iter().map(|(_, entry)| entry.hunks.len()).collect();
    let share = fair_share(&sizes, LARGEST.saturating_sub(text.len() + 250 * sizes.len()));

    let mut left_out = 0;
    for (section, entry) in entries {
        let prefix = if is_many { format!("[{}] ", section.context) } else { String::new() };
        let folded = folded(&format!("{prefix}{}", entry.object), entry, share.max(SMALLEST_DIFF));
        if text.len() + folded.len() + 200 <= LARGEST {
            text += &folded;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text +=
            &format!("\n{left_out} more diffs do not fit in a comment. `kadenz diff` shows all.\n");
    }
    text
}

/// The largest size to which the longest can be cut, so that all fit in `room`.
fn fair_share(sizes: &[usize], mut room: usize) -> usize {
    let mut sorted = sizes.to_vec();
    sorted.sort_unstable();
    for (done, size) in sorted.iter().enumerate() {
        let share = room / (sorted.len() - done);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

fn summary(section: &Section, budget: usize) -> String {
    let mut counts = BTreeMap::<Action, usize>::new();
    section.entries.iter().for_each(|entry| *counts.entry(entry.action).or_default() += 1);
    let counts: Vec<_> =
        counts.iter().map(|(it, count)| format!("{count} {}", it.as_str())).collect();
    let total = match counts.join(", ") {
        none if none.is_empty() && section.is_whole => "nothing would change".into(),
        none if none.is_empty() => "the preview is not complete".into(),
        counts => counts,
    };

    let remarks =
        section.remarks.iter().map(|(kind, text)| format!("- **{kind}:** {}\n", code(text)));
    let objects = section.entries.iter().map(|it| format!("- {} {}\n", code(&it.object), it.what));
    format!(
        "\n**In {}: {total}**\n{}{}",
        code(&section.context),
        list(remarks, budget),
        list(objects, budget)
    )
}

fn list(items: impl ExactSizeIterator<Item = String>, budget: usize) -> String {
    let (mut text, mut left) = (String::new(), items.len());
    for item in items {
        if text.len() + item.len() > budget {
            text += &format!("- and {left} more\n");
            break;
        }
        (text, left) = (text + &item, left - 1);
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}

fn folded(title: &str, entry: &Entry, size: usize) -> String {
    let (hunks, mut body) = (clean(&entry.hunks), String::new());
    let mut lines = hunks.lines();
    for line in lines.by_ref() {
        body += &format!("{}\n", shortened(line));
        if body.len() > size {
            break;
        }
    }
    let cut = match lines.count() {
        0 => String::new(),
        more => format!("\n{more} more lines do not fit in a comment.\n"),
    };

    let (title, fence) = (escape(&shortened(&clean_line(title))), backticks(&body, 3));
    format!(
        "\n<details><summary><code>{title}</code> {}</summary>\n\n{fence}diff\n{body}{fence}\n{cut}\n</details>\n",
        entry.what
    )
}

fn shortened(line: &str) -> String {
    let start: String = line.chars().take(LINE_CHARS).collect();
    if start.len() < line.len() { start + "…" } else { start }
}

/// More in a row than `text` has, and at least `fewest`.
fn backticks(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(fewest.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = shortened(&clean_line(text));
    let (ticks, pad) =
        (backticks(&text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(entries: impl IntoIterator<Item = (String, String)>) -> Section {
        let entry = |(object, hunks)| Entry {
            object,
            hunks,
            action: Action::Created,
            what: "will be created".into(),
        };
        let entries = entries.into_iter().map(entry).collect();
        Section { context: "prod".into(), entries, remarks: Vec::new(), is_whole: true }
    }

    #[test]
    fn text_from_a_package_stays_text() {
        let hostile = ("Role a`</code><img>@all".into(), "+a: |\n+  ```\n+  </details>\n".into());
        insta::assert_snapshot!(comment("shop", &[section([hostile])]), @r"
        ### Changes to `shop`

        **In `prod`: 1 created**

        - `` Role a`</code><img>@all `` will be created

        <details><summary><code>Role a`&lt;/code&gt;&lt;img&gt;@all</code> will be created</summary>

        ````diff
        +a: |
        +  ```
        +  </details>
        ````

        </details>
        ");
    }

    #[test]
    fn a_large_change_fits_and_says_what_is_left_out() {
        let entry = |number: usize, lines: usize| {
            (format!("ConfigMap n/c{number}"), "+é: value\n".repeat(lines))
        };

        let one_large = comment("shop", &[section([entry(0, 50_000), entry(1, 2)])]);
        assert!(
            one_large.contains("more lines do not fit")
                && one_large.contains("<code>ConfigMap n/c1")
        );
        let many = comment("shop", &[section((0..3000).map(|number| entry(number, 40)))]);
        assert!(many.contains("3000 created") && many.contains("more diffs do not fit"));

        for text in [one_large, many] {
            assert!(text.len() <= LARGEST, "{}", text.len());
            assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
        }
    }
}
