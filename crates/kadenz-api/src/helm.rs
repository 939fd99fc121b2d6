//! What is particular to an Instance of a Helm chart: its user's choices, and its Helm release.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::api_struct;

api_struct! {
    /// How a chart is installed.
    pub struct HelmPolicy {
        /// What happens to the chart's `crds/`. `upgrade` if absent.
        pub crds: Option<CrdPolicy>,
        /// When post hooks run. `ready` if absent.
        pub post_hooks: Option<PostHooks>,
        /// Whether each successful revision is also written as a Helm release record. True if absent.
        pub record: Option<bool>,
    }
}

/// What happens to the definitions in a chart's `crds/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CrdPolicy {
    /// Create them, and upgrade those that kadenz made.
    #[default]
    Upgrade,
    /// Create those that are missing, as Helm does.
    Create,
    /// Leave them out.
    Skip,
}

/// When a chart's post hooks run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PostHooks {
    /// Once the main objects are healthy.
    #[default]
    Ready,
    /// As soon as the main objects are written.
    Early,
}

api_struct! {
    /// An accepted revision of a chart, as Helm would count and record it.
    pub struct HelmRelease {
        /// `.Release.Revision`, and the number of the record. Absent in format revision 1.
        pub revision: u32,
        /// `.Release.IsUpgrade`.
        pub upgrade: bool,
        /// It restores an earlier revision, so the rollback hooks run.
        pub rollback: bool,
        /// Helm's release of this name is the Instance's: it was taken over, or kadenz recorded it.
        pub owned: bool,
        /// This Instance has written a record of the release.
        pub recorded: bool,
        /// The hooks of the revisions that Helm itself wrote, each as `KIND/NAME`. Helm does not
        /// mark what they left.
        pub helm_hooks: Vec<String>,
        /// The last successful revision has delete hooks.
        pub has_delete_hooks: bool,
        /// Helm itself wrote the revision before, and what that made has yet to be taken over.
        pub follows_helm: bool,
        /// The Secret with the values of a release that was taken over, which hold until others are given.
        pub values_secret: String,
        pub first_deployed: Option<Timestamp>,
        /// When this revision became ready.
        pub deployed: Option<Timestamp>,
        /// Why this revision has no record, although one is wanted.
        pub unrecorded: String,
    }
}
