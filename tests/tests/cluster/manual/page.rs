//! Takes the commands, and the output that is shown for them, out of a Markdown page.

/// A fenced block. GitHub shows only the first word of its opening line, as in `sh exit=4`.
pub struct Block<'a> {
    pub language: &'a str,
    /// What the commands must end with: 0, unless the opening line has `exit=N`.
    pub exit_code: i32,
    pub text: &'a str,
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .map(|block| {
            let (opening, text) = block.split_once('\n').unwrap();
            let (language, code) = opening.split_once(" exit=").unwrap_or((opening, "0"));
            Block { language, exit_code: code.parse().unwrap(), text }
        })
        .collect()
}

/// The text under a heading of the second level.
pub fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    let mut sections = page.split("\n## ");
    let found = sections.find_map(|text| text.strip_prefix(heading)?.strip_prefix('\n'));
    found.unwrap_or_else(|| panic!("there is no section {heading:?}"))
}

/// Each code span in the last column of a table, from the top.
pub fn commands_in_table(section: &str) -> Vec<&str> {
    let rows = section.lines().filter_map(|line| line.strip_suffix(" |"));
    let cells = rows.filter_map(|row| row.rsplit(" | ").next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}
