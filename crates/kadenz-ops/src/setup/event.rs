//! The progress of installing or removing controllers.

use kadenz_api::ObjectId;

/// A `controller` is the name of its Deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Applied(ObjectId),
    Deleted(ObjectId),
    /// The rollout goes on, for a new reason.
    Waiting {
        controller: String,
        reason: String,
    },
    Ready {
        controller: String,
    },
    /// The edit role is left out, since this other controller is not multi-tenant.
    EditRoleAwaitsController {
        controller: String,
    },
    /// The edit role is left out, since pods that are not multi-tenant still run.
    EditRoleAwaitsPods,
    NothingToRemove,
    /// This Instance was being deleted, and went without its teardown.
    DeletionCutShort(ObjectId),
}

pub type OnEvent<'a> = &'a (dyn Fn(Event) + Sync);
