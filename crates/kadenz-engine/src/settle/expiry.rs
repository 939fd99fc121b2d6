//! Removes one-off objects some time after their phase completed.

use kadenz_api::parse_duration;
use kadenz_object::Target;
use kadenz_object::guard::Consent;

use crate::pass::{Flow, Pass, Stop, all};

impl Pass<'_> {
    pub(crate) fn start_expiry(&mut self, plan: &str, phase: &str) {
        for entry in
            self.inventory.values_mut().filter(|it| it.site.plan == plan && it.site.phase == phase)
        {
            if !entry.expired && entry.expires_at.is_none() {
                entry.expires_at = parse_duration(&entry.expire_after)
                    .and_then(|lifetime| self.now.checked_add(lifetime).ok());
            }
        }
    }

    /// Done when everything that is due is gone.
    pub(super) fn expire(&mut self) -> Flow {
        let timed = self
            .inventory
            .values()
            .filter_map(|entry| Some((Target::of(entry), entry.expires_at?)));
        all(timed.collect::<Vec<_>>().into_iter().map(|(target, time)| {
            if self.now < time {
                self.wake_at(time);
                return Ok(());
            }
            self.new_lane();
            let live = match self.object(&target)?.filter(|it| self.owner(&target.id, it).is_ours())
            {
                Some(live) => {
                    self.examine(&target, &live, Consent::naming(&target.id))?.ok().map(|()| live)
                }
                None => None,
            };
            self.inventory.entry(target.id.clone()).and_modify(|entry| {
                entry.expired = true;
                entry.expires_at = entry.expires_at.filter(|_| live.is_some());
            });
            self.record();
            live.map_or(Ok(()), |live| self.delete(&target, &live))
        }))
        .map(drop)
    }

    /// As [`expire`](Self::expire), while a plan runs, which it must not hold up.
    pub(crate) fn expire_in_passing(&mut self) -> Flow {
        let waits = self.waits.len();
        let flow = self.expire();
        self.waits.truncate(waits);
        flow.or_else(|stop| if matches!(stop, Stop::Ask) { Err(stop) } else { Ok(()) })
    }
}
