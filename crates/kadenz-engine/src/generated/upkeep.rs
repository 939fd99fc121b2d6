//! Brings a stored render up to the live Secret, where the render is about to be the only record
//! of a value, or to overwrite one.

use kadenz_api::{InventoryEntry, names};
use kadenz_object::{Target, is_secret};

use crate::Write;
use crate::pass::{Flow, Pass, Stop, all};
use crate::task::Desired;

impl Pass<'_> {
    /// For a Secret that another part hands over. We may have stored a render of it before that
    /// part generated values of its own. Without the render, the live values are carried over.
    pub(crate) fn forget_outdated_render(&mut self, desired: &Desired) -> Flow {
        let of_template = names::state_secret(self.name(), "render-");
        let Some(name) = desired.render.as_ref().filter(|it| it.starts_with(&of_template)) else {
            return Ok(());
        };
        let regenerates = self.status.accepted.as_ref().is_some_and(|it| it.regenerating);
        if !is_secret(&desired.target.id) || regenerates || self.rehearsing() {
            return Ok(());
        }
        let Some(live) = self.glance(&desired.target)? else { return Ok(()) };
        let mut wanted = desired.object["data"].as_object().into_iter().flatten();
        if !wanted.any(|(key, value)| live.value["data"].get(key).is_some_and(|it| it != value)) {
            return Ok(());
        }
        let (namespace, instance) = (self.namespace().into(), self.name().into());
        let forget = Write::Forget { namespace, instance, name: Some(name.clone()) };
        self.perform(format_args!("delete Secret {name}"), "", forget).map(drop)
    }

    /// Before our Secrets are deleted: stores again those of their renders that were lost, since
    /// the bequest is made of renders. Nothing that fails here holds the removal up.
    pub(crate) fn replace_lost_renders(&mut self) -> Flow {
        if self.rehearsing() || self.is_orphaning() {
            return Ok(());
        }
        let secrets = self.inventory.values().filter(|it| is_secret(&it.object) && !it.incidental);
        let (secrets, waits) = (Vec::from_iter(secrets.cloned()), self.waits.len());
        let flow = all(secrets.iter().map(|entry| self.replace_lost_render(entry)));
        self.waits.truncate(waits);
        if let Err(Stop::Ask) = flow { Err(Stop::Ask) } else { Ok(()) }
    }

    fn replace_lost_render(&mut self, entry: &InventoryEntry) -> Flow {
        let Some(name) = entry.renders.first() else { return Ok(()) };
        let render = self.glance(&Target::core("Secret", self.namespace(), name))?;
        if render.is_some() || self.object(&Target::of(entry))?.is_none() {
            return Ok(());
        }
        let Some(release) = self.accepted_release()? else { return Ok(()) };
        let Some(task) = release.spec.task(&entry.site.task) else { return Ok(()) };
        let mut inputs = self.accepted_inputs(release.clone())?;
        // The template may well do without a dependency that is missing.
        if let Err(Stop::Ask) = self.read_dependencies(&mut inputs) {
            return Err(Stop::Ask);
        }
        self.drafts(&inputs, &entry.site, task, true)?;
        self.record();
        Ok(())
    }
}
