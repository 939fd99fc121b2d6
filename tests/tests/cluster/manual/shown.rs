//! Compares the output that a page shows with what a command printed.
//!
//! They must be the same, but for the width of spaces, times such as `4.6s`, and what `…` stands for:
//! any lines if it is alone on its line, and else any text within the line.

const GAP: &str = "…";

pub fn matches(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|text| Vec::from_iter(text.lines().map(plain)));
    lines_match(&shown, &printed)
}

/// The line with single spaces, and with one word for all times.
fn plain(line: &str) -> String {
    let words = line.split_whitespace().map(|word| {
        let inner = word.trim_matches(['(', ')', ':']);
        let is_time = inner.starts_with(|it: char| it.is_ascii_digit())
            && inner.ends_with('s')
            && inner.chars().all(|it| it.is_ascii_digit() || ".ms".contains(it));
        if is_time { word.replace(inner, "TIME") } else { word.to_owned() }
    });
    words.collect::<Vec<_>>().join(" ")
}

fn lines_match(shown: &[String], printed: &[String]) -> bool {
    match (shown, printed) {
        ([], _) => printed.is_empty(),
        ([gap, rest @ ..], _) if gap == GAP => {
            (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..]))
        }
        ([line, rest @ ..], [first, later @ ..]) => {
            line_matches(line, first) && lines_match(rest, later)
        }
        (_, []) => false,
    }
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(GAP) else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|after| {
        (0..=after.len())
            .filter_map(|skipped| after.get(skipped..))
            .any(|it| line_matches(rest, it))
    })
}

#[test]
fn only_gaps_times_and_spaces_may_differ() {
    for (shown, printed, expected) in [
        ("a  is ready (4.6s): 5 created", "a is ready (1m12s): 5 created", true),
        ("a is ready (4.6s): 5 created", "a is ready (4.6s): 6 created", false),
        ("…\nb\n…", "a\na\nb", true),
        ("…\nb\na", "a\nb", false),
        ("pod … is gone", "pod web-é1 is gone", true),
        ("pod … is gone", "pod web\nis gone", false),
        ("a", "a\nwarning: b", false),
        ("", "a", false),
    ] {
        assert_eq!(matches(shown, printed), expected, "{shown:?} and {printed:?}");
    }
}
