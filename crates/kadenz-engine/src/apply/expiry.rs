//! Removes one-off objects some time after their phase completed.

use kadenz_object::Target;
use kadenz_object::guard::Consent;

use super::{Applier, deletion};
use crate::ownership;
use crate::stop::{Flow, Stop, all};

impl Applier<'_, '_> {
    /// Done when everything that is due is gone.
    pub(crate) fn expire(&mut self) -> Flow {
        let timed = self
            .inventory
            .entries()
            .filter_map(|entry| Some((Target::of(entry), entry.expires_at?)));
        all(timed.collect::<Vec<_>>().into_iter().map(|(target, time)| {
            if self.subject.now() < time {
                self.findings.wake_at(time);
                return Ok(());
            }
            self.writes.new_lane();
            let live = match self
                .reads
                .object(&target)?
                .filter(|it| ownership::owner(self.subject, &target.id, it).is_ours())
            {
                Some(live) => self
                    .check_deletion(&target, &live, Consent::naming(&target.id))?
                    .ok()
                    .map(|()| live),
                None => None,
            };
            self.inventory.change(&target.id, |entry| {
                entry.expired = true;
                entry.expires_at = entry.expires_at.filter(|_| live.is_some());
            });
            self.subject.record_first();
            live.map_or(Ok(()), |live| deletion::delete(self.writes, self.findings, &target, &live))
        }))
        .map(drop)
    }

    /// As [`expire`](Self::expire), while a plan runs, which it must not hold up.
    pub(crate) fn expire_in_passing(&mut self) -> Flow {
        let waits = self.findings.wait_count();
        let flow = self.expire();
        self.findings.drop_waits_from(waits);
        flow.or_else(|stop| if matches!(stop, Stop::Ask) { Err(stop) } else { Ok(()) })
    }
}
