//! Writing to standard output and standard error.
//!
//! Nothing here panics. Once a reader has closed its pipe the rest of the output is dropped, and the
//! verb still finishes its work. Colour comes from `console`, which honours `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

static WRITE_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Writes to standard output, as is.
pub fn write(text: impl AsRef<[u8]>) {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_ref()).and_then(|()| stdout.flush());
    if let Err(error) = written {
        WRITE_ERROR.get_or_init(|| error);
    }
}

/// Writes a line to standard output. Text from a cluster or a package goes through [`clean`] first.
pub fn line(text: impl Display) {
    write(format!("{text}\n"));
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Why output was lost, if for any reason but a closed pipe, such as a full disk.
pub(crate) fn write_error() -> Option<&'static io::Error> {
    WRITE_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
}

/// Replaces whatever could steer a terminal. Newlines and tabs stay.
pub fn clean(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unsafe_to_show = |c: char| c.is_control() && c != '\n' && c != '\t' || reorders(c);
    text.replace("\r\n", "\n").replace(unsafe_to_show, "\u{fffd}")
}

/// As [`clean`], on one line.
pub fn clean_line(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ")
}

/// Lays rows out in columns, as kubectl does. Cells are cleaned.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut cells = vec![header.iter().map(ToString::to_string).collect::<Vec<_>>()];
    cells.extend(rows.into_iter().map(|row| row.iter().map(|cell| clean_line(cell)).collect()));
    let width = |column: usize| {
        let filled = cells.iter().filter_map(|row| row.get(column));
        filled.map(|cell| console::measure_text_width(cell)).max().unwrap_or(0) + 3
    };
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let mut text = String::new();
    for row in &cells {
        let pad = |(cell, width): (&String, &usize)| {
            console::pad_str(cell, *width, console::Alignment::Left, None).into_owned()
        };
        text += row.iter().zip(&widths).map(pad).collect::<String>().trim_end();
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_cluster_cannot_steer_the_terminal() {
        assert_eq!(clean("a\x1b[2Jb\r\nc\u{9b}\u{202e}"), "a\u{fffd}[2Jb\nc\u{fffd}\u{fffd}");
        assert_eq!(clean_line("a\nb\tc"), "a b c");
    }

    #[test]
    fn columns_are_as_wide_as_their_widest_cell() {
        let rows = [vec!["日本語".into(), "1".into()], vec!["a".into(), String::new()]];
        assert_eq!(table(&["NAME", "N"], rows), "NAME     N\n日本語   1\na\n");
    }
}
