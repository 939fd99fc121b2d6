//! Finds, for each random call of a template, the value that stood in its place before.

use kadenz_render::Draw;

use super::leaves::{self, Leaves};
use crate::render::Rendered;

/// One entry for each draw of `fresh`. `renders` know which parts of `earlier` were drawn, and
/// `in_force` is the one that the template last gave.
pub(super) fn draws(
    fresh: &Rendered,
    earlier: &Leaves,
    renders: &[Rendered],
    in_force: Option<&Rendered>,
) -> Vec<Option<Draw>> {
    let leaves = Leaves::of_render(fresh);
    let known: Vec<_> = renders.iter().flat_map(|render| &render.draws).collect();
    let mut pairs: Vec<_> = leaves.differing(earlier).collect();
    // A key of a Secret that holds the value alone tells it most surely.
    pairs.sort_by_key(|(place, text, _)| (place.secret_key().is_none(), text.len()));

    let mut recalled: Vec<Option<Draw>> = vec![None; fresh.draws.len()];
    for (_, new, old) in pairs {
        let within = in_order(new, fresh.draws.iter().enumerate().map(|(at, draw)| (draw, at)));
        let Some((new, old)) = std::str::from_utf8(new).ok().zip(std::str::from_utf8(old).ok())
        else {
            continue;
        };
        let parts: Vec<_> =
            within.iter().filter_map(|(draw, part, _)| draw.texts.get(*part)).collect();
        let mut candidates = in_order(old.as_bytes(), known.iter().map(|draw| (*draw, ())));
        candidates.dedup_by_key(|(draw, ..)| &draw.texts);
        if candidates.is_empty() && !parts.is_empty() {
            for ((draw, part, at), text) in within.iter().zip(read_off(new, &parts, old)) {
                recalled.get_mut(*at).into_iter().for_each(|slot| fill_in(slot, draw, *part, text));
            }
        }

        // The likeliest pairs go first, and of those that are as likely, the leftmost.
        let pairs =
            within.iter().flat_map(|it| candidates.iter().map(move |(old, ..)| (it.0, it.2, *old)));
        let mut pairs: Vec<_> =
            pairs.filter(|(draw, _, was)| was.texts.len() == draw.texts.len()).collect();
        pairs.sort_by_key(|(draw, _, was)| {
            (lead_in(new, draw) != lead_in(old, was), length(draw) != length(was))
        });
        let mut paired = Vec::new();
        for (draw, at, was) in pairs {
            if paired.iter().all(|(other, used)| *other != at && *used != was)
                && let Some(slot) = recalled.get_mut(at)
            {
                paired.push((at, was));
                slot.get_or_insert_with(|| Draw { function: draw.function.clone(), ..was.clone() });
            }
        }
    }
    if let Some(in_force) = in_force {
        follow_renames(fresh, &leaves, in_force, &mut recalled);
    }
    recalled
}

/// The word that comes just before the draw, such as the name of a setting.
fn lead_in<'a>(text: &'a str, draw: &Draw) -> Option<&'a str> {
    let (start, _) = leaves::position(text.as_bytes(), draw)?;
    text.get(..start)?
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .find(|word| !word.is_empty())
}

fn length(draw: &Draw) -> Option<usize> {
    draw.texts.first().map(String::len)
}

/// The draws that `text` shows, from left to right, each with the part of it that shows.
fn in_order<'a, T>(
    text: &[u8],
    draws: impl Iterator<Item = (&'a Draw, T)>,
) -> Vec<(&'a Draw, usize, T)> {
    let found = draws.filter_map(|(draw, tag)| Some((leaves::position(text, draw)?, draw, tag)));
    let mut found: Vec<_> = found.collect();
    found.sort_by_key(|(position, ..)| *position);
    found.into_iter().map(|((_, part), draw, tag)| (draw, part, tag)).collect()
}

/// A certificate's two parts are found one at a time, and its key perhaps never.
fn fill_in(slot: &mut Option<Draw>, fresh: &Draw, part: usize, text: &str) {
    let draw = slot.get_or_insert_with(|| Draw {
        function: fresh.function.clone(),
        arguments: String::new(),
        texts: vec![String::new(); fresh.texts.len()],
    });
    let ending = fresh.texts.get(part).filter(|it| it.ends_with('\n')).map_or("", |_| "\n");
    if let Some(own) = draw.texts.get_mut(part).filter(|own| own.is_empty()) {
        *own = format!("{text}{ending}");
    }
}

/// What `old` has where `new` has `parts`, with no record of the earlier draws. Empty if that
/// cannot be told.
fn read_off<'a>(new: &str, parts: &[&String], old: &'a str) -> Vec<&'a str> {
    let parts: Vec<_> = parts.iter().map(|part| part.trim_end_matches('\n')).collect();
    let found = between_the_same_text(new, &parts, old).filter(|found| !found.contains(&""));
    found.unwrap_or_else(|| {
        // The text round them has changed too, as a URL's host may.
        let is_like =
            |word: &&str| parts.iter().any(|it| it.len() == word.len()) && !new.contains(word);
        let words: Vec<_> =
            old.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_like).collect();
        if words.len() == parts.len() { words } else { Vec::new() }
    })
}

fn between_the_same_text<'a>(new: &str, parts: &[&str], old: &'a str) -> Option<Vec<&'a str>> {
    let (mut literals, mut tail) = (Vec::new(), new);
    for part in parts {
        let (literal, rest) = tail.split_once(part)?;
        literals.push(literal);
        tail = rest;
    }
    let (head, separators) = literals.split_first()?;
    let (mut rest, mut found) = (old.strip_prefix(head)?.strip_suffix(tail)?, Vec::new());
    for (separator, part) in separators.iter().zip(parts) {
        let (value, after) = match *separator {
            "" => rest.split_at_checked(part.len())?,
            separator => rest.split_once(separator)?,
        };
        found.push(value);
        rest = after;
    }
    found.push(rest);
    Some(found)
}

/// A value whose key or Secret has another name now is still the same call of the same template.
fn follow_renames(
    fresh: &Rendered,
    leaves: &Leaves,
    in_force: &Rendered,
    recalled: &mut [Option<Draw>],
) {
    let before = Leaves::of_render(in_force);
    let is_displaced = |draw: &&Draw| {
        let mut places = before.iter().filter(|(_, text)| leaves::shows(text, draw)).peekable();
        places.peek().is_some() && places.all(|(place, _)| leaves.get(place).is_none())
    };
    let mut displaced: Vec<_> = in_force.draws.iter().filter(is_displaced).collect();
    for (slot, draw) in recalled.iter_mut().zip(&fresh.draws).filter(|(slot, _)| slot.is_none()) {
        let same_call = displaced.iter().position(|old| old.function == draw.function);
        *slot = same_call.map(|at| displaced.remove(at).clone());
    }
}
