//! Generated values outlive the render that drew them.
//!
//! A render that is not yet stored is compared with what came before it: the live objects, the
//! Instance's earlier renders, and what a removed Instance of its name put by. A template is run
//! again with its earlier random values. Helm cannot be given those, so a chart is rendered twice,
//! and whatever differs between the two is what it generates.

mod leaves;
mod recall;
mod splice;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use kadenz_api::ObjectId;
use kadenz_api::names::{annotation, label};
use kadenz_object::{self as object, Problem, Target, hash, is_secret};
use kadenz_render::Draw;
use serde_json::Value;

use self::leaves::{Leaves, Place};
use self::splice::keep_differing;
use crate::policy::PackagePolicy;
use crate::render::{Continuity, Lineage, RenderJob, Renderable, Rendered};

/// What a driver found of a [`Lineage`].
#[derive(Debug, Default)]
pub struct Past {
    /// Those of [`RenderJob::predecessors`] that exist.
    pub live: Vec<Value>,
    /// Those of [`Lineage::earlier`] that exist, and then the bequest.
    pub renders: Vec<Rendered>,
}

/// The warning for a Secret whose `keys` get new random values unasked.
pub fn describe_redrawn(keys: &[String]) -> String {
    format!(
        "new random values replace those of {}; to keep them, give them as values or parameters",
        keys.join(", ")
    )
}

impl Rendered {
    /// Whether it holds generated values that were never stored, and so never applied.
    pub(crate) fn is_invented(&self) -> bool {
        !self.repeatable && self.stored.is_none() && !self.is_recalled
    }

    /// The part that a successor may need; `None` if there is none.
    pub fn into_bequest(mut self) -> Option<Self> {
        if self.draws.is_empty() {
            self.objects.retain(|object| is_secret(&object::id_of(object)));
        }
        let Self { objects, parameters, draws, input, .. } = self;
        let has_values = !objects.is_empty() || !parameters.is_empty();
        has_values.then(|| Self { objects, parameters, draws, input, ..Self::default() })
    }
}

impl RenderJob {
    /// Whether it can be run again with earlier random values, which Helm cannot be given.
    fn can_replay(&self) -> bool {
        !matches!(self.source, Renderable::Chart(_))
    }

    /// Whether the very render was stored once, and is lost.
    fn is_repeat(&self) -> bool {
        self.lineage.continuity == Continuity::Keep && !self.lineage.earlier.is_empty()
    }

    /// The objects whose live values bear on a fresh render.
    pub fn predecessors(&self, fresh: &Rendered) -> Vec<Target> {
        if !matches!(self.lineage.continuity, Continuity::Keep | Continuity::Redraw) {
            return Vec::new();
        }
        let targets = fresh.objects.iter().map(|object| {
            let mut id = object::id_of(object);
            if id.namespace.is_empty() || !PackagePolicy::of(&self.version.spec).keeps_namespaces {
                id.namespace.clone_from(&self.context.namespace);
            }
            Target::new(id, object::version_of(object))
        });
        // A chart has many objects, and new input gives those that are no Secrets new values anyway.
        let matters = |id: &ObjectId| self.can_replay() || self.is_repeat() || is_secret(id);
        targets.filter(|target| !target.id.name.is_empty() && matters(&target.id)).collect()
    }

    /// The stored renders that bear on it, and whether a bequest does, given the `live` predecessors.
    pub fn ancestors(&self, fresh: &Rendered, live: &[Value]) -> (&[String], bool) {
        let Lineage { continuity, earlier, .. } = &self.lineage;
        let lacks_a_secret = lasting_secrets(fresh).any(|name| !has_secret(live, &name));
        match continuity {
            Continuity::None => (&[], false),
            Continuity::Regenerate => (if self.can_replay() { earlier } else { &[] }, false),
            _ if self.can_replay() || lacks_a_secret => (earlier, true),
            Continuity::Keep => (earlier.get(..1).unwrap_or_default(), false),
            Continuity::Redraw => (&[], false),
        }
    }

    /// A digest of what a chart is rendered from; see [`Rendered::input`].
    pub fn chart_input(&self) -> String {
        let Renderable::Chart(input) = &self.source else { return String::new() };
        hash::short(None, &(&self.version.spec.digest, &input.values, &self.context.namespace))
    }

    /// The live values, without those of objects that are plainly someone else's.
    fn live_leaves(&self, past: &Past) -> Leaves {
        let name = Some(self.context.name.as_str());
        let is_ours = |live: &&Value| {
            self.lineage.adopts
                || object::annotation(live, annotation::OWNER).is_some()
                || object::label(live, label::INSTANCE) == name
        };
        Leaves::of(past.live.iter().filter(is_ours), &self.lineage.held)
    }

    /// Every earlier value: the live one, or else that of the latest render.
    fn earlier_leaves(&self, past: &Past) -> Leaves {
        let mut all = self.live_leaves(past);
        past.renders.iter().for_each(|render| all.fill_in(Leaves::of_render(render)));
        all
    }

    /// A template's `fresh` render, made again with the values that it drew before.
    pub fn carry_over(&self, fresh: Rendered, past: &Past) -> Result<Rendered, Problem> {
        let earlier = self.earlier_leaves(past);
        let mut stored = past.renders.iter().filter(|render| render.stored.is_some());
        let in_force = stored.find(|render| render.stored == self.lineage.in_force);
        let recalled = recall::draws(&fresh, &earlier, &past.renders, in_force);
        let has_new = recalled.iter().any(Option::is_none);
        let mut rendered =
            if recalled.iter().all(Option::is_none) { fresh } else { self.run_with(&recalled)? };

        // A draw that shows only through a hash or the like cannot be found, but its results can.
        let leaves = Leaves::of_render(&rendered);
        let shown = |draw: &Draw| leaves.shows(draw).then(|| draw.clone());
        let visible: Vec<_> = rendered.draws.iter().map(shown).collect();
        let (mut is_whole, mut changed) = (!has_new, Vec::new());
        if visible.iter().any(Option::is_none) {
            let other = Leaves::of_render(&self.run_with(&visible)?);
            changed = keep_differing(&mut rendered, &other, &earlier, false);
            let mut pairs = recalled.iter().zip(&visible);
            is_whole = changed.is_empty() && pairs.all(|(old, it)| old.is_some() || it.is_none());
        }

        let is_new = |draw: &&Draw| recalled.iter().flatten().all(|old| old.texts != draw.texts);
        let new: Vec<_> = rendered.draws.iter().filter(is_new).collect();
        let replaced =
            leaves.iter().filter(|(_, text)| new.iter().any(|it| leaves::shows(text, it)));
        changed.extend(replaced.map(|(place, _)| place.clone()));
        rendered.redrawn = replaced_keys(changed, &earlier);
        rendered.is_recalled = is_whole && !rendered.draws.is_empty();
        Ok(rendered)
    }

    /// Whether a chart's `fresh` render changes a value that it may have generated.
    pub fn may_redraw(&self, fresh: &Rendered, past: &Past) -> bool {
        let earlier = self.earlier_leaves(past);
        Leaves::of_render(fresh).iter().any(|(place, text)| {
            (place.secret_key().is_some() || self.is_repeat())
                && earlier.get(place).is_some_and(|old| old != text)
        })
    }

    /// A chart's `fresh` render, given a `second` of the same input.
    pub fn reconcile(&self, mut fresh: Rendered, second: &Rendered, past: &Past) -> Rendered {
        let (earlier, second) = (self.earlier_leaves(past), Leaves::of_render(second));
        let mut kept = earlier.clone();
        let is_redraw = self.lineage.continuity == Continuity::Redraw;
        if is_redraw {
            // What new input switches on again is no new Secret to its claim.
            let returning: Vec<_> =
                lasting_secrets(&fresh).filter(|it| !has_secret(&past.live, it)).collect();
            kept.retain(|place| {
                place.secret_key().is_some_and(|(name, _)| returning.contains(&name))
            });
        }
        let is_same_input = match past.renders.first() {
            Some(last) if last.input == fresh.input => true,
            last => {
                self.is_repeat()
                    && last.is_none_or(|it| it.stored.as_ref() != self.lineage.earlier.first())
            }
        };
        let changed = keep_differing(&mut fresh, &second, &kept, is_same_input && !is_redraw);
        fresh.redrawn = replaced_keys(changed, &earlier);
        fresh
    }
}

/// Those of `changed` that are keys of Secrets, and had a value.
fn replaced_keys(changed: Vec<Place>, earlier: &Leaves) -> Vec<(String, String)> {
    let replaced = changed.iter().filter(|place| earlier.get(place).is_some());
    Vec::from_iter(replaced.filter_map(Place::secret_key).collect::<BTreeSet<_>>())
}

/// The names of a render's Secrets, without the hooks, which come and go.
fn lasting_secrets(rendered: &Rendered) -> impl Iterator<Item = String> {
    let lasting = rendered.objects.iter().filter(|object| !object::hooks::is_hook(object));
    lasting.map(object::id_of).filter(is_secret).map(|id| id.name)
}

fn has_secret(objects: &[Value], name: &str) -> bool {
    objects.iter().map(object::id_of).any(|id| is_secret(&id) && id.name == name)
}
