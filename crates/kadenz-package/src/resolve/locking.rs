//! Solving with a lock file, and writing one.

use std::collections::BTreeSet;
use std::path::Path;

use kadenz_object::Problem;

use super::assemble::{self, Purpose};
use super::solve::{self, Solution, SolveError};
use super::store::Store;
use super::{path_locator, root_in};
use crate::error::{listed, shown};
use crate::format::OPERATOR_FILE;
use crate::location::Location;
use crate::lock::{LOCK_FILE, Lock, Update};
use crate::{Error, Keys, Options, environment, folder};

/// Writes the lock file of the package in `folder`, and says whether that changed it. Versions that
/// are locked stay while they fit, unless `update` covers them.
///
/// With `options.environment`, only that one's versions move. No file is decrypted.
pub fn lock(folder: &Path, options: &Options, update: &Update) -> Result<(Lock, bool), Error> {
    let location = Location::Disk(folder.to_owned());
    if !location.has(OPERATOR_FILE) {
        let problem =
            Problem::new(format!("there is no {OPERATOR_FILE} here")).in_file(shown(folder));
        return Err(problem.hint("name the folder of an operator package").into());
    }
    let mut options = options.clone();
    options.host.keys = Keys::unused();
    let before = match Lock::read(&location) {
        Err(_) if *update == Update::Everything => None,
        before => before?,
    };

    let mut lock = before.clone().unwrap_or_default();
    let mut sections = BTreeSet::from([options.environment.clone()]);
    if options.environment.is_none() || before.is_none() {
        let names = environment::names(&location)?;
        lock.environments.retain(|name, _| names.contains(name));
        sections.extend(names.into_iter().map(Some).chain([None]));
    }

    let mut paths = BTreeSet::new();
    for name in sections.iter().map(Option::as_deref) {
        let mut store = Store::new(&options);
        let (root, _) = root_in(&mut store, path_locator(folder), name)?;
        (store.catalog.lock, store.catalog.update) =
            (Some(lock.preferred_in(name)), update.clone());
        let (solution, needed) = choose(&mut store, root)?;
        paths.extend(chosen(&store, &solution).map(|(path, _)| path));
        assemble::assemble(store.candidates, root, &solution, Purpose::Install)?;

        if options.locked {
            check(before.as_ref().map(|it| it.section(name)).as_ref(), &needed, &location, true)?;
        }
        lock.set_section(name, needed);
    }
    check_update(update, &paths)?;

    let pinned = before.iter().flat_map(|it| it.environments.keys());
    let mut gone = pinned.filter(|name| options.locked && !lock.environments.contains_key(*name));
    if let Some(name) = gone.next() {
        let problem =
            Problem::new(format!("the lock file is stale: there is no environment {name}"));
        return Err(problem
            .in_file(shown(&folder.join(LOCK_FILE)))
            .hint("run `kadenz lock`")
            .into());
    }

    let changed = before.as_ref() != Some(&lock) && !options.locked;
    if changed {
        folder::write_file(&folder.join(LOCK_FILE), lock.text()?.as_bytes())?;
    }
    Ok((lock, changed))
}

fn check_update(update: &Update, paths: &BTreeSet<String>) -> Result<(), Problem> {
    let Update::Only(names) = update else { return Ok(()) };
    let Some(unknown) = names.iter().find(|name| !paths.contains(*name)) else { return Ok(()) };
    Err(Problem::new(format!("there is no dependency {unknown} to update"))
        .hint(format!("the dependencies: {}", listed(paths)))
        .suggesting(unknown, paths.iter().map(String::as_str)))
}

/// Solves with the locked versions if they still fit together, and says what a lock must hold.
pub(super) fn choose(store: &mut Store<'_>, root: usize) -> Result<(Solution, Lock), Error> {
    let solution = match solve::solve(store, root) {
        Err(SolveError::Unsolvable(_)) if store.catalog.lock.is_some() => {
            store.catalog.prefer_locked = false;
            solve::solve(store, root)
        }
        outcome => outcome,
    }?;

    let mut pins = Vec::new();
    for (path, child) in chosen(store, &solution) {
        let is_own = |name: &str, version: &str| {
            child.package.spec.version == version && child.package.name().eq_ignore_ascii_case(name)
        };
        let path_for = |pin: &crate::Pin| {
            if pin.commit().is_some() || is_own(&pin.name, &pin.version) {
                path.clone()
            } else {
                String::new()
            }
        };
        pins.extend(child.pins.iter().map(|pin| (path_for(pin), pin.clone())));
    }
    Ok((solution, Lock::new(pins)))
}

/// Each dependency of the solution by its path, with the candidate that serves it.
fn chosen<'s>(
    store: &'s Store<'_>,
    solution: &'s Solution,
) -> impl Iterator<Item = (String, &'s super::Candidate)> {
    let candidates = &store.candidates;
    let parents = solution.children.iter().filter_map(|(id, it)| Some((candidates.get(*id)?, it)));
    parents.flat_map(move |(parent, children)| {
        let served = parent.requests.iter().zip(children);
        served
            .filter_map(move |(request, id)| Some((parent.path_of(request), candidates.get(*id)?)))
    })
}

/// A warning if the lock file is stale; an error if it is `required` and stale or missing.
pub(super) fn check(
    lock: Option<&Lock>,
    needed: &Lock,
    location: &Location,
    required: bool,
) -> Result<Option<Problem>, Problem> {
    let problem = match lock {
        Some(lock) => lock.staleness(needed),
        None => required.then(|| {
            Problem::new("--locked needs a lock file, and there is none").hint("run `kadenz lock`")
        }),
    };
    match problem.map(|problem| {
        problem.in_file(format!("{}/{LOCK_FILE}", location.origin().trim_end_matches('/')))
    }) {
        Some(problem) if required => Err(problem),
        warning => Ok(warning),
    }
}
