//! Keeps generated values that cannot be replayed, by comparing two renders of the same input.

use super::leaves::{Leaves, Place};
use crate::render::Rendered;

/// Gives each value that differs from `other`'s its earlier one, and tells the places where that
/// could not be done. Unless `is_same_input`, only the generated part of a value is kept.
pub(super) fn keep_differing(
    rendered: &mut Rendered,
    other: &Leaves,
    earlier: &Leaves,
    is_same_input: bool,
) -> Vec<Place> {
    let own = Leaves::of_render(rendered);
    let mut differing: Vec<_> = own.differing(other).collect();
    // A password goes first, so that a URL can then take it.
    differing.sort_by_key(|(place, text, _)| (place.secret_key().is_none(), text.len()));

    let (mut swaps, mut kept, mut left) = (Vec::new(), Leaves::default(), Vec::new());
    for (place, first, second) in differing {
        let (first, second) = (swapped(first, &swaps), swapped(second, &swaps));
        let text = match earlier.get(place) {
            _ if first == second => Some(first.clone()),
            Some(old) if is_same_input => Some(old.to_vec()),
            Some(old) => splice(&first, &second, old),
            None => None,
        };
        left.extend(text.is_none().then(|| place.clone()));
        let text = text.unwrap_or_else(|| first.clone());
        if text != first {
            swaps.extend([(first, text.clone()), (second, text.clone())]);
        }
        kept.set(place, text);
    }
    let notes = swapped(rendered.chart.notes.as_bytes(), &swaps);
    rendered.chart.notes = String::from_utf8_lossy(&notes).into();
    kept.write_into(rendered);
    left
}

fn swapped(text: &[u8], swaps: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    /// A shorter value may occur by chance.
    const DISTINCT: usize = 4;
    let Ok(text) = str::from_utf8(text) else { return text.into() };
    let swaps = swaps.iter().filter(|(new, _)| new.len() >= DISTINCT);
    let texts =
        swaps.filter_map(|(new, old)| str::from_utf8(new).ok().zip(str::from_utf8(old).ok()));
    texts.fold(text.to_owned(), |text, (new, old)| text.replace(new, old)).into()
}

/// `first`, with what `old` has where it differs from `second`.
fn splice(first: &[u8], second: &[u8], old: &[u8]) -> Option<Vec<u8>> {
    let (Ok(first), Ok(second), Ok(old)) =
        (str::from_utf8(first), str::from_utf8(second), str::from_utf8(old))
    else {
        return Some(old.into());
    };
    // Its salt is random, but the password that it stands for may be another now.
    if ["$2a$", "$2b$", "$2y$"].iter().any(|bcrypt| first.contains(bcrypt)) {
        return None;
    }
    if is_all_generated(first, second) {
        return Some(old.into());
    }
    let in_alphanumeric: fn(char) -> bool = |c| c.is_ascii_alphanumeric();
    let in_token: fn(char) -> bool = |c| !c.is_whitespace() && !"\"'@:,;&".contains(c);
    let spliced =
        [in_alphanumeric, in_token].into_iter().find_map(|it| by_words(first, second, old, it));
    spliced.map(Into::into)
}

fn is_all_generated(first: &str, second: &str) -> bool {
    /// Two random texts may agree in so many places in a row by chance, but hardly in more.
    const CHANCE: usize = 3;
    let is_pem = first.starts_with("-----BEGIN") && first.trim_end().ends_with("-----");
    let agreeing: Vec<_> =
        first.bytes().zip(second.bytes()).map(|(one, other)| one == other).collect();
    is_pem || agreeing.windows(CHANCE + 1).all(|run| run.contains(&false))
}

/// Words alternate with what separates them.
fn by_words(first: &str, second: &str, old: &str, is_in_word: fn(char) -> bool) -> Option<String> {
    let words = |text: &str| -> Vec<String> {
        let chars: Vec<_> = text.chars().collect();
        chars.chunk_by(|a, b| is_in_word(*a) == is_in_word(*b)).map(String::from_iter).collect()
    };
    let (mut new, other, old) = (words(first), words(second), words(old));
    if new.len() != other.len() {
        return None;
    }
    let is_generated: Vec<_> = new.iter().zip(&other).map(|(one, other)| one != other).collect();
    let generated = || new.iter().zip(&is_generated).enumerate().filter(|(_, (_, is))| **is);

    // The earlier words are in the same places, or else the only ones of their lengths.
    let in_place =
        generated().map(|(at, (word, _))| old.get(at).filter(|it| it.len() == word.len()));
    let earlier =
        in_place.collect::<Option<Vec<_>>>().filter(|_| old.len() == new.len()).or_else(|| {
            let lengths: Vec<_> = generated().map(|(_, (word, _))| word.len()).collect();
            let found: Vec<_> =
                old.iter().filter(|it| lengths.contains(&it.len()) && !new.contains(it)).collect();
            found.iter().map(|word| word.len()).eq(lengths).then_some(found)
        })?;
    let slots = new.iter_mut().zip(is_generated).filter(|(_, is)| *is);
    slots.zip(earlier).for_each(|((word, _), earlier)| word.clone_from(earlier));
    Some(new.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_generated_part_of_a_value_is_kept() {
        for (first, second, old, expected) in [
            ("k3;Vq+z", "p9 Lm/w", "by hand", Some("by hand")),
            ("u:AAAAAA@new/db", "u:BBBBBB@new/db", "u:CCCCCC@old/db", Some("u:CCCCCC@new/db")),
            ("u:AAAAAA@db.new", "u:BBBBBB@db.new", "u:CCCCCC@old", Some("u:CCCCCC@db.new")),
            ("h=new k=A+AA==", "h=new k=BBBB==", "h=old k=CC/C==", Some("h=new k=CC/C==")),
            ("host AAAAAA", "host BBBBBB", "x CCCCCC DDDDDD", None),
            ("admin:$2a$10$AAAA", "admin:$2a$10$BBBB", "admin:$2a$10$CCCC", None),
        ] {
            let spliced = splice(first.as_bytes(), second.as_bytes(), old.as_bytes());
            assert_eq!(spliced.as_deref(), expected.map(str::as_bytes), "{first}");
        }
    }
}
