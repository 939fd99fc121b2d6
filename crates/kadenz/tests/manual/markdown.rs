//! Writing Markdown as GitHub reads it.

/// The fragment that links to a heading.
pub fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// Plain text as one line of Markdown that shows the same. Only `code` in backticks is markup.
pub fn text(plain: &str) -> String {
    let plain = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    let parts: Vec<_> = plain.split('`').collect();
    let mut written = String::new();
    for (place, part) in parts.iter().enumerate() {
        let (after_opening, is_last) = (place % 2 == 1, place + 1 == parts.len());
        match (after_opening, is_last) {
            (true, false) => written += &code(part),
            (true, true) => written += &format!("\\`{}", escaped(part)),
            (false, _) => written += &escaped(part),
        }
    }
    written
}

fn escaped(plain: &str) -> String {
    let mut written = String::new();
    for character in plain.chars() {
        if r"\*_[]<>~$&".contains(character) {
            written.push('\\');
        }
        written.push(character);
    }
    written
}

pub fn code(plain: &str) -> String {
    format!("`{plain}`")
}

/// `a`, `b`, `c`
pub fn codes(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| code(item.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Joins the sentences that are not empty. The last one gets no full stop, as in any table here.
pub fn sentences(all: &[String]) -> String {
    let bare = all.iter().map(|it| it.strip_suffix('.').unwrap_or(it));
    bare.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(". ")
}

pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let mut table = format!("| {} |\n|{}", header.join(" | "), "---|".repeat(N));
    for row in rows {
        // A bar ends a cell even within a code span.
        let cells = row.each_ref().map(|cell| cell.replace('|', r"\|"));
        table += &format!("\n| {} |", cells.join(" | "));
    }
    table
}

#[test]
fn help_text_stays_text() {
    for (plain, written) in [
        ("<package>-instance", r"\<package\>-instance"),
        ("hosts[0]=a [default: $A, else ~/b_c]", r"hosts\[0\]=a \[default: \$A, else \~/b\_c\]"),
        ("`<parent>-*` and *\nmore", r"`<parent>-*` and \* more"),
        ("a ` <b>", r"a \` \<b\>"),
    ] {
        assert_eq!(text(plain), written);
    }
    assert_eq!(table(["A"], &[[code("a|b")]]), "| A |\n|---|\n| `a\\|b` |");
}

#[test]
fn an_anchor_drops_punctuation() {
    assert_eq!(anchor("A chart's `values.yaml`, and --set"), "a-charts-valuesyaml-and---set");
}
