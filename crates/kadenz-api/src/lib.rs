//! The resources that kadenz serves, and the CRDs made from them.
//!
//! This is the only crate of kadenz with a stable Rust API. Every type is
//! `#[non_exhaustive]`, so that releases can add fields; construct values with
//! [`build!`] or from [`Default`].
//!
//! ```
//! use kadenz_api::{Instance, InstanceSpec, ObjectReference, build};
//!
//! let instance = Instance::new("events", build!(InstanceSpec {
//!     operator_version: ObjectReference::named("kafka-3.9.1-1.0.0"),
//! }));
//! assert!(!instance.is_ready());
//! ```
//!
//! As with any library built on `k8s-openapi`, the final binary selects that crate's
//! Kubernetes version feature.

mod condition;
mod crd;
mod dependency;
mod helm;
mod instance;
mod inventory;
pub mod names;
mod operator;
mod operator_version;
mod parameter;
mod plan;
mod reference;
mod scope;
mod sharing;
mod stack;
mod status;
mod task;
mod wire;

pub use condition::{Condition, condition_type, reason};
pub use crd::{FORMAT_REVISION, crds, stack_crd};
pub use dependency::{
    Dependency, HealthRule, IgnoredFields, Output, OutputSource, Patch, PatchTarget, ValuesLayer,
};
pub use helm::{CrdPolicy, HelmPolicy, HelmRelease, PostHooks};
pub use instance::{
    DriftPolicy, Instance, InstanceSpec, KeyReference, ParameterSource, PlanExecution, Policy,
    Request, RollbackCause,
};
pub use inventory::{ChildRecord, ChildState, InventoryEntry, ObjectId, TaskSite};
pub use operator::{Maintainer, Operator, OperatorSpec};
pub use operator_version::{Dialect, OperatorVersion, OperatorVersionSpec};
pub use parameter::{Parameter, ParameterType, parse_bool};
pub use plan::{Phase, Plan, Step, parse_duration, plan_name};
pub use reference::{EmptyStatus, ObjectReference};
pub use scope::Scope;
pub use sharing::{Sharing, User};
pub use stack::{
    Approval, Attempt, Decryption, DeletionPolicy, GitRef, GitSource, OciRef, OciSource,
    PendingChange, PendingObject, RepositoryLogin, SecretName, SourceRevision, Stack, StackSource,
    StackSpec, StackStatus,
};
pub use status::{
    Accepted, ExecutionStatus, FormerIdentity, InstanceStatus, PhaseStatus, PlanStatus, Revision,
    Run, RunKind, StepStatus, StoredSecret, Wait,
};
pub use task::{HelmSection, PipeEntry, Task, TaskSpec, task_kind};

/// Builds a value of a `#[non_exhaustive]` struct: the named fields, and defaults for the rest.
///
/// Each value passes through [`Into`], so `&str` serves for `String` and `T` for `Option<T>`.
#[macro_export]
macro_rules! build {
    ($type:path { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let mut built = <$type as ::core::default::Default>::default();
        $( built.$field = ::core::convert::Into::into($crate::build!(@value $field $($value)?)); )*
        built
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
