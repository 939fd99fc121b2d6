//! Chooses a version for every child, over the whole graph, with PubGrub.
//!
//! Each private child is a slot of its own, so two users may get two versions. The users of a shared
//! child have one slot between them, and older versions of the users are tried until they agree.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use kadenz_object::Problem;
use kadenz_render::version::Rank;
use pubgrub::{
    Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics,
    PubGrubError, Ranges,
};

use super::offer::{Artifact, Offer};
use super::store::{Found, Store};
use crate::Error;
use crate::error::listed;
use crate::format::Request;

/// A place in the graph that takes one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Slot {
    Root,
    /// A candidate, and which of its requests.
    Private(usize, usize),
    Shared {
        package: String,
        namespace: String,
        instance: String,
    },
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self:?}")
    }
}

/// What was chosen.
pub(super) struct Solution {
    /// For each candidate of the graph, the candidate that serves each of its requests.
    pub children: BTreeMap<usize, Vec<usize>>,
    /// The candidate of each shared Instance.
    pub shared: Vec<usize>,
    pub warnings: Vec<Problem>,
}

/// Why no solution was found.
pub(super) enum SolveError {
    /// Other versions might do.
    Unsolvable(Vec<Problem>),
    /// A candidate cannot be listed or loaded.
    Unloadable(Error),
}

impl From<SolveError> for Error {
    fn from(error: SolveError) -> Self {
        match error {
            SolveError::Unsolvable(problems) => Self::Invalid(problems),
            SolveError::Unloadable(error) => error,
        }
    }
}

struct State<'s, 'a> {
    store: &'s mut Store<'a>,
    offers: HashMap<Slot, BTreeMap<Rank, Offer>>,
    /// The candidates that were tried for each slot.
    tried: HashMap<Slot, BTreeMap<Rank, usize>>,
    /// For each candidate, the slot of each request and the versions that it allows.
    needs: HashMap<usize, Vec<(Slot, BTreeSet<Rank>)>>,
    /// For each candidate, the requests that nothing can serve.
    missing: HashMap<usize, Vec<Problem>>,
    warnings: Vec<Problem>,
}

/// Solves the graph beneath the candidate `root`.
pub(super) fn solve(store: &mut Store<'_>, root: usize) -> Result<Solution, SolveError> {
    let offers =
        store.candidates.get(root).map(|candidate| Offer::loaded(root, &candidate.package));
    let offers: BTreeMap<_, _> = offers.into_iter().map(|offer| (offer.rank(), offer)).collect();
    let Some(rank) = offers.keys().next().cloned() else {
        return Err(SolveError::Unsolvable(Vec::new()));
    };

    let provider = Provider(RefCell::new(State {
        store,
        offers: HashMap::from([(Slot::Root, offers)]),
        tried: HashMap::new(),
        needs: HashMap::new(),
        missing: HashMap::new(),
        warnings: Vec::new(),
    }));
    let outcome = pubgrub::resolve(&provider, Slot::Root, rank);
    let state = provider.0.borrow();

    match outcome {
        Ok(selected) => Ok(state.solution(root, &selected.into_iter().collect())),
        Err(PubGrubError::NoSolution(tree)) => {
            let problems = state.explain(&tree);
            drop_proof(tree);
            Err(SolveError::Unsolvable(problems))
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => Err(SolveError::Unloadable(source)),
    }
}

type Proof = DerivationTree<Slot, Ranges<Rank>, usize>;

/// Drops a proof without recursion: it is as deep as the graph.
fn drop_proof(proof: Proof) {
    let mut pending = vec![proof];
    while let Some(proof) = pending.pop() {
        if let DerivationTree::Derived(step) = proof {
            pending.extend([step.cause1, step.cause2].into_iter().filter_map(Arc::into_inner));
        }
    }
}

struct Provider<'s, 'a>(RefCell<State<'s, 'a>>);

impl DependencyProvider for Provider<'_, '_> {
    type P = Slot;
    type V = Rank;
    type VS = Ranges<Rank>;
    /// The candidate that cannot be used.
    type M = usize;
    type Priority = (u32, Reverse<Slot>);
    type Err = Error;

    /// Shared slots come last, when their users are known. The order is the same on every run.
    fn prioritize(
        &self,
        slot: &Slot,
        _: &Self::VS,
        statistics: &PackageResolutionStatistics,
    ) -> Self::Priority {
        (statistics.conflict_count(), Reverse(slot.clone()))
    }

    fn choose_version(&self, slot: &Slot, range: &Self::VS) -> Result<Option<Rank>, Error> {
        let state = self.0.borrow();
        Ok(state
            .offers
            .get(slot)
            .and_then(|offers| offers.keys().rfind(|rank| range.contains(*rank)))
            .cloned())
    }

    fn get_dependencies(
        &self,
        slot: &Slot,
        rank: &Rank,
    ) -> Result<Dependencies<Slot, Self::VS, usize>, Error> {
        let state = &mut *self.0.borrow_mut();
        let offer = state.offers.get(slot).and_then(|offers| offers.get(rank));
        let offer = offer.ok_or_else(|| {
            Error::failed(Problem::new(format!("version {rank} is not on offer")))
        })?;
        let id = state.store.take(offer)?;
        state.tried.entry(slot.clone()).or_default().insert(rank.clone(), id);
        if !state.needs.contains_key(&id) {
            state.explore(id)?;
        }
        if state.missing.contains_key(&id) {
            return Ok(Dependencies::Unavailable(id));
        }
        let exactly = |rank: &Rank| (Bound::Included(rank.clone()), Bound::Included(rank.clone()));
        let needs = state.needs.get(&id).into_iter().flatten();
        Ok(Dependencies::Available(
            needs
                .map(|(slot, ranks)| (slot.clone(), ranks.iter().map(exactly).collect()))
                .collect(),
        ))
    }
}

impl State<'_, '_> {
    /// Looks up every request of a candidate.
    fn explore(&mut self, id: usize) -> Result<(), Error> {
        let Some(candidate) = self.store.candidates.get(id) else { return Ok(()) };
        let (title, requests) = (candidate.package.title(), candidate.requests.clone());
        let (mut needs, mut missing, mut broken) = (Vec::new(), Vec::new(), Vec::new());
        for (index, request) in requests.iter().enumerate() {
            match self.store.find(Some(id), request) {
                Ok(Found::Offers(offers)) => {
                    let slot = self.slot(id, index, request, &offers);
                    needs.push((slot.clone(), offers.iter().map(Offer::rank).collect()));
                    offers.into_iter().for_each(|offer| self.register(&slot, offer, request));
                }
                Ok(Found::Nothing(why)) => {
                    let message = format!("{}, but {}", needing(&title, request), why.message);
                    missing.push(Problem { hint: why.hint, ..request.place.problem(message) });
                }
                Err(error) => {
                    let message = format!("{}, which cannot be loaded", needing(&title, request));
                    let error =
                        error.explained(|problems| problems.push(request.place.problem(message)));
                    // A server that is down would fail each further request as slowly.
                    if !error.is_usage() || self.store.is_full() {
                        return Err(error);
                    }
                    broken.extend(error.problems());
                }
            }
        }

        if !broken.is_empty() {
            let mut seen = HashSet::new();
            broken.retain(|problem| seen.insert(problem.clone()));
            return Err(Error::Invalid([broken, missing].concat()));
        }
        self.needs.insert(id, needs);
        self.missing.extend((!missing.is_empty()).then_some((id, missing)));
        Ok(())
    }

    fn slot(&self, id: usize, index: usize, request: &Request, offers: &[Offer]) -> Slot {
        let parent = self.store.candidates.get(id).map(|candidate| &candidate.package);
        // What is published has been chosen, and is taken as it is.
        let parent = parent.filter(|parent| parent.published.is_none());
        match (parent.and_then(|parent| request.dependency(parent)), offers.first()) {
            (Some(child), Some(offer)) if child.shared => Slot::Shared {
                package: offer.pin.name.clone(),
                namespace: child.namespace.clone(),
                instance: if child.instance_name.is_empty() {
                    &child.name
                } else {
                    &child.instance_name
                }
                .clone(),
            },
            _ => Slot::Private(id, index),
        }
    }

    /// Records an offer. Of two for one version, a package at hand beats one in a repository.
    fn register(&mut self, slot: &Slot, offer: Offer, request: &Request) {
        let offers = self.offers.entry(slot.clone()).or_default();
        match (offers.get(&offer.rank()).map(|known| &known.artifact), &offer.artifact) {
            (Some(Artifact::Loaded(known)), Artifact::Loaded(new)) if known != new => {
                let package =
                    |id: &usize| self.store.candidates.get(*id).map(|candidate| &candidate.package);
                if let (Some(known), Some(new)) = (package(known), package(new))
                    && (known.spec.templates != new.spec.templates || known.files != new.files)
                {
                    let message = format!(
                        "shared {} is taken from {}, which differs from {}",
                        new.title(),
                        known.origin,
                        new.origin
                    );
                    self.warnings
                        .push(request.place.problem(message).hint("let all users name one copy"));
                }
            }
            (Some(Artifact::Loaded(_)), _) => {}
            (None, _) | (_, Artifact::Loaded(_)) => _ = offers.insert(offer.rank(), offer),
            _ => {}
        }
    }

    fn solution(&self, root: usize, selected: &HashMap<Slot, Rank>) -> Solution {
        let chosen = |slot: &Slot| self.tried.get(slot)?.get(selected.get(slot)?).copied();
        let (mut children, mut shared, mut pending) =
            (BTreeMap::new(), BTreeMap::new(), vec![root]);
        while let Some(id) = pending.pop() {
            children.entry(id).or_insert_with(|| {
                let slots = self.needs.get(&id).into_iter().flatten().map(|(slot, _)| slot);
                let is_shared = |slot: &&Slot| matches!(slot, Slot::Shared { .. });
                shared.extend(slots.clone().filter(is_shared).map(|slot| (slot, chosen(slot))));
                let below: Vec<_> = slots.filter_map(chosen).collect();
                pending.extend(&below);
                below
            });
        }
        Solution {
            children,
            shared: shared.into_values().flatten().collect(),
            warnings: self.warnings.clone(),
        }
    }

    /// Who needs what: the missing packages and the contested shared ones that the proof rests on.
    fn explain(&self, tree: &Proof) -> Vec<Problem> {
        let (mut missing, mut users) = (BTreeSet::new(), BTreeMap::<&Slot, BTreeSet<usize>>::new());
        let (mut seen, mut pending) = (HashSet::new(), vec![tree]);
        while let Some(tree) = pending.pop() {
            match tree {
                DerivationTree::Derived(step)
                    if step.shared_id.is_none_or(|id| seen.insert(id)) =>
                {
                    pending.extend([&*step.cause1, &*step.cause2]);
                }
                DerivationTree::External(External::Custom(_, _, id)) => _ = missing.insert(id),
                DerivationTree::External(External::FromDependencyOf(
                    user,
                    range,
                    slot @ Slot::Shared { .. },
                    _,
                )) => {
                    let tried = self.tried.get(user).into_iter().flatten();
                    users
                        .entry(slot)
                        .or_default()
                        .extend(tried.filter(|(rank, _)| range.contains(*rank)).map(|(_, id)| *id));
                }
                _ => {}
            }
        }

        let missing: Vec<_> =
            missing.into_iter().filter_map(|id| self.missing.get(id)).flatten().cloned().collect();
        let contested = users.iter().filter(|(_, users)| users.len() > 1 || missing.is_empty());
        let conflicts: Vec<_> =
            contested.filter_map(|(slot, users)| self.conflict(slot, users)).collect();
        [missing, conflicts].concat()
    }

    fn conflict(&self, slot: &Slot, users: &BTreeSet<usize>) -> Option<Problem> {
        let Slot::Shared { package, instance, .. } = slot else { return None };
        let mut message =
            format!("no version of {package} suits all who share the Instance {instance}:");
        for id in users {
            let (user, needs) = (self.store.candidates.get(*id)?, self.needs.get(id)?);
            for (request, (_, ranks)) in
                user.requests.iter().zip(needs).filter(|(_, (needed, _))| needed == slot)
            {
                let versions = listed(ranks.iter().rev().map(Rank::to_string));
                let line = request
                    .place
                    .problem(format!("{} ({versions})", needing(&user.package.title(), request)));
                message += &format!("\n  {line}");
            }
        }
        Some(
            Problem::new(message)
                .hint("widen a range, or drop `shared` so that each user gets its own"),
        )
    }
}

fn needing(title: &str, request: &Request) -> String {
    format!("{title} needs {}", request.wanted.describe(&request.locator.shown()))
}
