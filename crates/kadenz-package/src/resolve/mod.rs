//! From a package argument to its graph, before anything is written.
//!
//! `catalog` lists versions, `store` loads candidates, `solve` chooses among them, and
//! `assemble` joins the chosen.

mod assemble;
mod catalog;
mod choice;
mod git;
mod locking;
mod offer;
mod open;
mod order;
mod passing;
mod solve;
mod store;
mod subcharts;
mod wiring;

use std::path::Path;
use std::rc::Rc;

use kadenz_api::OperatorVersion;
use kadenz_object::Problem;
use kadenz_render::version;

use self::assemble::Purpose;
pub use self::locking::lock;
use self::offer::Offer;
use self::open::{Candidate, Resolved};
use self::store::{Found, Store};
use crate::error::{listed, shown};
use crate::format::{Additions, Edge, Locator, OPERATOR_FILE, Request, Requirement};
use crate::lock::Lock;
use crate::{Environment, Error, Graph, Keys, Options, Package, Place, environment, repository};

/// Loads the package that `argument` names, without its dependencies.
pub fn load(argument: &str, options: &Options) -> Result<Package, Error> {
    let (locator, options) = &named(argument, options)?;
    let mut store = Store::new(options);
    let root = find_root(&mut store, locator.clone(), options)?;
    Ok(store.candidates.swap_remove(root).package)
}

/// Loads the package that `argument` names, and everything that it depends on.
pub fn resolve(argument: &str, options: &Options) -> Result<Graph, Error> {
    let (locator, options) = named(argument, options)?;
    resolve_from(Store::new(&options), locator, &options, Purpose::Install)
}

/// What an argument names. As in Helm, `team/web` is `web` in the added repository `team`, unless
/// there is such a path.
fn named(argument: &str, options: &Options) -> Result<(Locator, Options), Error> {
    if argument == "-" {
        return Ok((path_locator(Path::new("-")), options.clone()));
    }
    if let Some((added, name)) = argument.split_once('/')
        && let [Locator::Repository(_), Locator::Repository(_)] = [added, name].map(Locator::of)
        && options.repo.is_none()
        && !options.host.path(argument).exists()
        && let Some(address) = repository::added(added, options)?
    {
        return Ok((Locator::of(name), Options { repo: Some(address), ..options.clone() }));
    }

    let locator = match Locator::of(argument) {
        Locator::Path(path, _) => path_locator(&options.host.path(path)),
        other => other,
    };
    Ok((locator, options.clone()))
}

/// As [`resolve`], for the package in a folder. `local_only` leaves out the children that need a
/// repository or a download, and the lock file with them.
pub(crate) fn resolve_folder(
    folder: &Path,
    options: &Options,
    local_only: bool,
) -> Result<Graph, Error> {
    let mut store = Store::new(options);
    store.catalog.local_only = local_only;
    resolve_from(store, path_locator(folder), options, Purpose::Package)
}

/// As [`resolve`], among the OperatorVersions of one namespace. Their specs stay as they are.
pub fn resolve_in_cluster(
    name: &str,
    versions: &[OperatorVersion],
    options: &Options,
) -> Result<Graph, Error> {
    let published = |version: &OperatorVersion| {
        let name = version.metadata.name.clone()?;
        let (origin, published) = (format!("OperatorVersion {name}"), Some(name.clone()));
        Some((
            name,
            Package { spec: version.spec.clone(), origin, published, ..Package::default() },
        ))
    };
    let title = "the namespace's OperatorVersions".to_owned();
    let resolved =
        Rc::new(Resolved { title, packages: versions.iter().filter_map(published).collect() });

    let wanted = wanted(options);
    let named = versions.iter().filter(|version| version.spec.operator.name == name);
    let allowed = named
        .clone()
        .filter(|version| wanted.allows(&version.spec.version, &version.spec.app_version));
    // Of two with the same versions, the later is the package as it was last edited.
    let newest = allowed.max_by(|left, right| {
        let (a, b) = (&left.spec, &right.spec);
        version::compare_pairs((&a.app_version, &a.version), (&b.app_version, &b.version))
            .then_with(|| left.metadata.creation_timestamp.cmp(&right.metadata.creation_timestamp))
    });

    let Some((root_name, root)) = newest.and_then(published) else {
        let there = listed(named.filter_map(|version| version.metadata.name.as_ref()));
        return Err(Problem::new(format!(
            "cannot find {}: it is not in {}",
            wanted.describe(name),
            resolved.title
        ))
        .hint(format!("its versions there: {there}; `kadenz install --skip-instance` adds one"))
        .into());
    };

    let mut store = Store::new(options);
    let identity = resolved.identity(&root_name);
    let root = store
        .intern(&identity, &Additions::default(), |_| Ok(Candidate::among(root, Some(resolved))))?;
    let solution = solve::solve(&mut store, root)?;
    assemble::assemble(store.candidates, root, &solution, Purpose::Install)
}

/// The versions that the flags ask for.
fn wanted(options: &Options) -> Requirement {
    let text = |version: &Option<String>| version.clone().unwrap_or_default();
    Requirement::named(&text(&options.operator_version), &text(&options.app_version))
}

fn path_locator(path: &Path) -> Locator {
    Locator::Path(shown(path), None)
}

fn find_root(store: &mut Store<'_>, locator: Locator, options: &Options) -> Result<usize, Error> {
    // As in KUDO, the version flags matter only where there is a choice.
    let has_choice = matches!(locator, Locator::Repository(_) | Locator::Oci(_) | Locator::Git(..));
    let wanted = if has_choice { wanted(options) } else { Requirement::default() };
    let asked = wanted.describe(&locator.shown());
    let request = Request { wanted, ..Request::new(Edge::Task(0), locator, Place::default()) };
    let why = match store.find(None, &request)? {
        Found::Offers(offers) => match offers.into_iter().max_by_key(Offer::rank) {
            Some(newest) => return store.take(&newest),
            None => Problem::new("it has no versions"),
        },
        Found::Nothing(why) => why,
    };
    Err(Problem { message: format!("cannot find {asked}: {}", why.message), ..why }.into())
}

fn resolve_from(
    mut store: Store<'_>,
    locator: Locator,
    options: &Options,
    purpose: Purpose,
) -> Result<Graph, Error> {
    let (root, environment) = root_in(&mut store, locator, options.environment.as_deref())?;
    if let Some(root) = store.candidates.get(root).filter(|root| root.location.is_some()) {
        crate::format::check_kubernetes_version(&root.package)?;
    }

    // A package that carries its dependencies has nothing left to lock.
    let lockable = store
        .candidates
        .get(root)
        .filter(|root| root.resolved.is_none() && !store.catalog.local_only);
    let location = lockable.and_then(|root| root.location.clone());
    let lock = location.as_ref().map(Lock::read).transpose()?.flatten();
    let name = options.environment.as_deref();
    store.catalog.lock = lock.as_ref().map(|lock| lock.preferred_in(name));

    let (mut solution, needed) = locking::choose(&mut store, root)?;
    solution.warnings.extend(store.passed_over.iter().cloned());
    if let Some(location) = location {
        let locked = lock.map(|lock| lock.section(name));
        solution.warnings.extend(locking::check(
            locked.as_ref(),
            &needed,
            &location,
            options.locked,
        )?);
    }

    let mut graph = assemble::assemble(store.candidates, root, &solution, purpose)?;
    let faults = environment.iter().flat_map(|it| it.faults(graph.root(), &options.host.keys));
    Error::unless_empty(faults.collect())?;
    graph.environment = environment;
    Ok(graph)
}

/// The root, with the environment `name` laid over it.
fn root_in(
    store: &mut Store<'_>,
    locator: Locator,
    name: Option<&str>,
) -> Result<(usize, Option<Environment>), Error> {
    let options = store.catalog.options;
    let Some(name) = name else { return Ok((find_root(store, locator, options)?, None)) };

    // The environments lie beside the package, so it is found first, with nothing decrypted.
    let mut bare = options.clone();
    bare.host.keys = Keys::unused();
    let mut first = Store::new(&bare);
    let found = find_root(&mut first, locator, &bare)?;
    let Candidate { package, location, pins, .. } = first.candidates.swap_remove(found);
    let Some(location) = location else {
        let problem = Problem::new(format!(
            "--env needs a package with an {OPERATOR_FILE}, and this is none"
        ));
        return Err(problem.in_file(package.origin).hint("make it a dependency of one").into());
    };

    let loaded = environment::load(&location, name, &options.host)?;
    let additions = Additions { overrides: loaded.overrides, ..Additions::default() };
    let root = store.intern(&location.identity(), &additions, |_| {
        let mut candidate = Candidate { pins, ..open::operator(location.clone())? };
        candidate.package.warnings.extend(loaded.warnings);
        Ok(candidate)
    })?;
    Ok((root, Some(loaded.environment)))
}
