//! Where a change goes: what the flags say, over what its environment says.

use kadenz_ops::Cluster;
use kadenz_ops::change::waves_of;
use kadenz_package::Environment;

use crate::failure::{Failure, Result};
use crate::global::Global;

pub struct Destination {
    pub instance: String,
    pub waves: Vec<Vec<Cluster>>,
}

impl Destination {
    /// `instance` is the flag `--instance`.
    pub fn of(
        global: &Global,
        instance: Option<&str>,
        environment: Option<&Environment>,
    ) -> Result<Self> {
        let named = instance.or(environment.and_then(|it| it.instance.as_deref()));
        let instance = named.ok_or_else(|| {
            Failure::usage("the Instance has no name")
                .hint("pass --instance, or set `instance` in the environment")
        })?;

        let mut global = global.clone();
        global.namespace = global.namespace.or(environment.and_then(|it| it.namespace.clone()));
        let waves = environment.map(|it| waves_of(it, &global.contexts)).transpose()?.flatten();
        let waves = waves.unwrap_or_else(|| vec![global.contexts.clone()]);
        if waves.len() > 1 {
            // A misspelt context must not show only after the first wave has changed.
            global.contexts = waves.concat();
            global.targets().iter().try_for_each(|target| target.check())?;
        }
        let clusters = |contexts| {
            global.contexts = contexts;
            global.clusters()
        };
        Ok(Self { instance: instance.into(), waves: waves.into_iter().map(clusters).collect() })
    }
}
