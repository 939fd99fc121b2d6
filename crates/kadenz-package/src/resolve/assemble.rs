//! Joins the chosen candidates into a graph: no cycles, within the limit, wired, and each with its digest.

use std::collections::{BTreeMap, HashMap, HashSet};

use kadenz_object::Problem;

use super::open::Candidate;
use super::solve::Solution;
use super::{order, passing, wiring};
use crate::format::Edge;
use crate::{Error, Graph, Package, graph, limits};

/// What a graph is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Install,
    /// To verify or archive its root. KUDO does not look into a parameter file for that, so a key
    /// that the child does not declare is only a warning.
    Package,
}

/// The graph beneath the candidate `root`.
pub(super) fn assemble(
    mut candidates: Vec<Candidate>,
    root: usize,
    solution: &Solution,
    purpose: Purpose,
) -> Result<Graph, Error> {
    let order = ordered(&candidates, solution)?;
    check_size(&candidates, root, solution, &order)?;
    pool_additions(&mut candidates, solution);

    let (mut done, mut problems) = (HashMap::<usize, Package>::new(), Vec::new());
    let mut warnings = solution.warnings.clone();
    for &id in &order {
        let Some(Candidate { mut package, requests, .. }) =
            candidates.get_mut(id).map(std::mem::take)
        else {
            continue;
        };
        if package.published.is_none() {
            let chosen = requests.iter().zip(solution.children.get(&id).into_iter().flatten());
            let children: BTreeMap<_, _> =
                chosen.filter_map(|(request, id)| Some((request.edge, done.get(id)?))).collect();
            problems.extend(wiring::connect(&mut package, &children));
            let unknown = passing::unknown_keys(&package, &children);
            if purpose == Purpose::Package { &mut warnings } else { &mut problems }.extend(unknown);
            children.iter().for_each(|(edge, child)| record(&mut package, *edge, child));
            graph::set_digest(&mut package);
        }
        done.insert(id, package);
    }
    Error::unless_empty(problems)?;

    let mut root = done.remove(&root).unwrap_or_default();
    root.warnings.extend(warnings);
    let mut seen = HashSet::new();
    let children = order.iter().filter_map(|id| done.remove(id));
    let children =
        children.filter(|child| seen.insert((child.published.clone(), child.spec.digest.clone())));
    Ok(Graph::new(children.collect(), root))
}

/// Gives a shared child the outputs and health rules of all its users, and not only the first one's.
fn pool_additions(candidates: &mut [Candidate], solution: &Solution) {
    for (parent, children) in &solution.children {
        let requests = candidates.get(*parent).into_iter().flat_map(|parent| &parent.requests);
        let additions: Vec<_> = requests.map(|request| request.additions.clone()).collect();
        for (additions, child) in additions.iter().zip(children) {
            if let Some(child) = candidates.get_mut(*child) {
                additions.apply(&mut child.package.spec);
            }
        }
    }
}

/// The candidates of the solution, children first.
fn ordered(candidates: &[Candidate], solution: &Solution) -> Result<Vec<usize>, Problem> {
    let edges = solution
        .children
        .iter()
        .flat_map(|(parent, children)| children.iter().map(|child| (*parent, *child)));
    match order::needed_first(candidates.len(), edges) {
        Ok(order) => {
            Ok(order.into_iter().filter(|id| solution.children.contains_key(id)).collect())
        }
        Err(cycle) => {
            let names = cycle
                .iter()
                .filter_map(|id| candidates.get(*id))
                .map(|member| member.package.name());
            let closing = cycle.last_chunk().and_then(|[last, first]| {
                let index = solution.children.get(last)?.iter().position(|child| child == first)?;
                candidates.get(*last)?.requests.get(index)
            });
            let message = format!("the dependencies form a cycle: {}", order::shown(names));
            let problem =
                closing.map_or(Problem::new(&message), |request| request.place.problem(&message));
            Err(problem
                .hint("remove one of them, or move what both need into a package of its own"))
        }
    }
}

/// Counts Instances without expanding the tree, which can be exponentially larger than the graph.
fn check_size(
    candidates: &[Candidate],
    root: usize,
    solution: &Solution,
    order: &[usize],
) -> Result<(), Problem> {
    let mut sizes = HashMap::<usize, usize>::new();
    for (id, candidate) in order.iter().filter_map(|id| Some((id, candidates.get(*id)?))) {
        let children =
            candidate.requests.iter().zip(solution.children.get(id).into_iter().flatten());
        let private = children.filter(|(request, _)| {
            !request.dependency(&candidate.package).is_some_and(|child| child.shared)
        });
        let size = private
            .filter_map(|(_, child)| sizes.get(child).copied())
            .fold(1, usize::saturating_add);
        sizes.insert(*id, size);
    }

    let trees = solution.shared.iter().chain([&root]).filter_map(|id| sizes.get(id).copied());
    if trees.fold(0, usize::saturating_add) <= limits::GRAPH_NODES {
        return Ok(());
    }
    let origin = candidates.get(root).map(|root| root.package.origin.as_str()).unwrap_or_default();
    Err(Problem::new(format!(
        "the graph has more than the limit of {} Instances",
        limits::GRAPH_NODES
    ))
    .in_file(origin)
    .hint("share what many parts need, or split the install"))
}

/// Writes a child's identity into the dependency or task that asks for it.
fn record(parent: &mut Package, edge: Edge, child: &Package) {
    let spec = &mut parent.spec;
    let fields = match edge {
        Edge::Dependency(index) => (spec.dependencies.get_mut(index)).map(|it| {
            [&mut it.package, &mut it.operator_version, &mut it.app_version, &mut it.resolved]
        }),
        Edge::Task(index) => (spec.tasks.get_mut(index).map(|task| &mut task.spec)).map(|it| {
            [&mut it.package, &mut it.operator_version, &mut it.app_version, &mut it.resolved]
        }),
    };
    let values = [
        &child.spec.operator.name,
        &child.spec.version,
        &child.spec.app_version,
        &child.spec.digest,
    ];
    fields.into_iter().flatten().zip(values).for_each(|(field, value)| field.clone_from(value));
}
