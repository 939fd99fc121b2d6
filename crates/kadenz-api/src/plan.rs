//! Plans, phases and steps.

use std::time::Duration;

use crate::wire::api_struct;

/// The plans that have a meaning to the engine.
pub mod plan_name {
    pub const DEPLOY: &str = "deploy";
    pub const UPDATE: &str = "update";
    pub const UPGRADE: &str = "upgrade";
    pub const CLEANUP: &str = "cleanup";

    /// Whether `name` is `deploy`, `update` or `upgrade`.
    pub fn is_lifecycle(name: &str) -> bool {
        matches!(name, DEPLOY | UPDATE | UPGRADE)
    }
}

api_struct! {
    /// A procedure of a package.
    pub struct Plan {
        /// `serial` runs phases one after another; anything else runs them side by side.
        pub strategy: String,
        #[serde(deserialize_with = "crate::wire::or_default")]
        #[schemars(with = "Option<Vec<Phase>>")]
        pub phases: Vec<Phase>,
        /// How long the plan may take, such as `5m`.
        pub timeout: String,
    }
}

api_struct! {
    /// A group of steps.
    pub struct Phase {
        pub name: String,
        /// `serial` runs steps one after another; anything else runs them side by side.
        pub strategy: String,
        pub steps: Vec<Step>,
        /// How long the phase may take, such as `5m`.
        pub timeout: String,
    }
}

api_struct! {
    /// Tasks that run together.
    pub struct Step {
        pub name: String,
        pub tasks: Vec<String>,
        /// How long the step may take, such as `5m`.
        pub timeout: String,
    }
}

impl Plan {
    /// Every step, with its phase, in the order written.
    pub fn steps(&self) -> impl Iterator<Item = (&Phase, &Step)> {
        self.phases.iter().flat_map(|phase| phase.steps.iter().map(move |step| (phase, step)))
    }
}

/// Reads a duration such as `500ms`, `90s` or `1h30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    text.trim().parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_are_not_negative() {
        assert_eq!(parse_duration("1h30m"), Some(Duration::from_secs(5400)));
        assert_eq!(parse_duration("1.5s"), Some(Duration::from_millis(1500)));
        assert_eq!(parse_duration("500ms"), Some(Duration::from_millis(500)));
        for bad in ["", "5", "-5s", "soon"] {
            assert_eq!(parse_duration(bad), None, "{bad}");
        }
    }
}
