//! The drivers, and what each can do for the engine.

/// Who drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A controller. It holds Instances with a finalizer.
    Resident,
    /// A command, for its own tree.
    Direct,
    /// A [`Rehearsal`](crate::Rehearsal): nothing is written, so nothing is waited for.
    Rehearsal,
}

/// All that the engine knows of its driver. What else differs between drivers lies in the answers
/// of their [`World`](crate::World).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capabilities {
    /// It stays, and so can hold Instances with a finalizer, and must be woken by later changes.
    pub stays: bool,
    /// What it stores lasts: keys, renders, checkpoints and Helm's release records.
    pub stores_state: bool,
    /// An API server takes its writes, and keeps field managers and owner references. Without one
    /// these are left alone, and the result of an apply is worked out from the whole live object.
    pub writes_to_server: bool,
    /// Other controllers act on its writes, so health, outputs and new kinds can be waited for.
    /// Otherwise objects count as healthy at once, and outputs are [`UNKNOWN`](crate::UNKNOWN).
    pub sees_controllers: bool,
    /// Dependencies come and go in the order of their `needs`. Otherwise only one that reads
    /// outputs waits for those that give them.
    pub orders_dependencies: bool,
    /// It renders whatever it is asked to. Otherwise Helm's render may come back empty.
    pub renders_everything: bool,
}

impl Mode {
    pub(crate) fn capabilities(self) -> Capabilities {
        let on_a_cluster = Capabilities {
            stays: false,
            stores_state: true,
            writes_to_server: true,
            sees_controllers: true,
            orders_dependencies: true,
            renders_everything: true,
        };
        match self {
            Self::Resident => Capabilities { stays: true, ..on_a_cluster },
            Self::Direct => on_a_cluster,
            Self::Rehearsal => Capabilities {
                stays: false,
                stores_state: false,
                writes_to_server: false,
                sees_controllers: false,
                orders_dependencies: false,
                renders_everything: false,
            },
        }
    }
}
