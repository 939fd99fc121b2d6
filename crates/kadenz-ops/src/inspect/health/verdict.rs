//! What a judgement of health takes, and what it gives.

use kadenz_api::{HealthRule, ObjectId};
use kadenz_object::health::{Health, Hints, Judgement, Rule};

/// What the user adds to the rules that kadenz and the packages have.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Rules in CEL, which win over all others.
    pub health: Vec<HealthRule>,
    /// Entries as in `assumeReady`.
    pub assume_ready: Vec<String>,
    /// Leaves out the built-in rules for well-known kinds.
    pub skip_library: bool,
}

impl Rules {
    pub(super) fn hints(&self) -> Hints<'_> {
        Hints {
            assumed: &self.assume_ready,
            user_rules: &self.health,
            skips_library: self.skip_library,
            ..Hints::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Also an object that is idle on purpose.
    Ready,
    Waiting,
    Failed,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct ObjectHealth {
    pub id: ObjectId,
    pub verdict: Verdict,
    /// One line of bounded length.
    pub reason: String,
    pub rule: Rule,
}

impl ObjectHealth {
    /// The reason is still whole here, since a secret that is cut short would not be recognised.
    pub(super) fn new(id: ObjectId, Judgement { health, rule, .. }: Judgement) -> Self {
        let (verdict, reason) = match health {
            Health::Ready(reason) => (Verdict::Ready, reason),
            Health::Idle(reason) => (Verdict::Ready, format!("idle on purpose: {reason}")),
            Health::Waiting(reason) => (Verdict::Waiting, reason),
            Health::Failed(reason) => (Verdict::Failed, reason),
        };
        Self { id, verdict, reason, rule }
    }
}
