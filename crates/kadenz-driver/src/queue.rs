//! Whose turn it is. An Instance is queued once however often it is woken, never runs twice at
//! once, and has a back-off of its own.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::Id;

const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// When an Instance wants its next turn, if nothing wakes it before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Again {
    pub after: Option<Duration>,
    pub back_off: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Resting,
    Queued,
    Running,
    /// Woken while it ran.
    Stirred,
}

#[derive(Default)]
struct Slot {
    state: State,
    failures: u32,
    due: Option<Instant>,
}

pub(crate) struct Queue {
    slots: HashMap<Id, Slot>,
    ready: VecDeque<Id>,
    timers: BTreeSet<(Instant, Id)>,
    longest_pause: Duration,
}

impl Queue {
    pub fn new(longest_pause: Duration) -> Self {
        Self {
            slots: HashMap::new(),
            ready: VecDeque::new(),
            timers: BTreeSet::new(),
            longest_pause,
        }
    }

    pub fn wake(&mut self, id: &Id) {
        let slot = self.slots.entry(id.clone()).or_default();
        if let Some(due) = slot.due.take() {
            self.timers.remove(&(due, id.clone()));
        }
        match slot.state {
            State::Resting => {
                slot.state = State::Queued;
                self.ready.push_back(id.clone());
            }
            State::Running => slot.state = State::Stirred,
            State::Queued | State::Stirred => {}
        }
    }

    /// Wakes those whose time has come, and gives the next such time.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        loop {
            match self.timers.first()?.clone() {
                (due, _) if due > now => return Some(due),
                (_, id) => self.wake(&id),
            }
        }
    }

    pub fn start(&mut self) -> Option<Id> {
        let id = self.ready.pop_front()?;
        self.slots.entry(id.clone()).or_default().state = State::Running;
        Some(id)
    }

    pub fn finish(&mut self, id: &Id, again: Again, now: Instant) {
        let Some(mut slot) = self.slots.remove(id) else { return };
        let pause =
            FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(slot.failures)).min(self.longest_pause);
        slot.failures = if again.back_off { slot.failures.saturating_add(1) } else { 0 };
        let wait = again.after.into_iter().chain(again.back_off.then_some(pause)).min();
        if slot.state == State::Stirred || wait == Some(Duration::ZERO) {
            slot.state = State::Queued;
            self.ready.push_back(id.clone());
        } else if let Some(due) = wait.and_then(|wait| now.checked_add(wait)) {
            (slot.state, slot.due) = (State::Resting, Some(due));
            self.timers.insert((due, id.clone()));
        } else {
            return;
        }
        self.slots.insert(id.clone(), slot);
    }

    pub fn depth(&self) -> usize {
        self.ready.len()
    }
}

#[cfg(test)]
mod tests {
    use kadenz_api::ObjectId;

    use super::*;

    const FAILED: Again = Again { after: None, back_off: true };

    fn id(name: &str) -> Id {
        ObjectId::instance("shop", name).into()
    }

    #[test]
    fn wakes_are_merged_and_one_that_comes_during_a_turn_is_not_lost() {
        let mut queue = Queue::new(Duration::MAX);
        ["a", "b", "a"].iter().for_each(|name| queue.wake(&id(name)));
        assert_eq!(queue.start(), Some(id("a")));
        queue.wake(&id("a"));
        assert_eq!((queue.start(), queue.start()), (Some(id("b")), None));
        ["a", "b"]
            .iter()
            .for_each(|name| queue.finish(&id(name), Again::default(), Instant::now()));
        assert_eq!((queue.start(), queue.start()), (Some(id("a")), None));
    }

    #[test]
    fn the_back_off_doubles_up_to_its_limit_and_a_success_ends_it() {
        let (mut queue, mut now) = (Queue::new(Duration::from_millis(300)), Instant::now());
        let timed = Again { after: Some(Duration::from_millis(7)), back_off: false };
        queue.wake(&id("a"));
        let pauses = [FAILED, FAILED, FAILED, FAILED, timed, FAILED].map(|again| {
            queue.tick(now);
            let id = queue.start().unwrap();
            queue.finish(&id, again, now);
            let due = queue.tick(now).unwrap();
            (due - std::mem::replace(&mut now, due)).as_millis()
        });
        assert_eq!(pauses, [50, 100, 200, 300, 7, 50]);
    }

    #[test]
    fn a_wake_does_not_wait_for_the_back_off_and_a_settled_instance_costs_nothing() {
        let (mut queue, now) = (Queue::new(Duration::MAX), Instant::now());
        for again in [FAILED, Again::default()] {
            queue.wake(&id("a"));
            assert_eq!(queue.start(), Some(id("a")));
            queue.finish(&id("a"), again, now);
        }
        assert!(queue.tick(now).is_none() && queue.slots.is_empty());
    }
}
