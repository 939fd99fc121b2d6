//! From the settings that a user names, and those that are installed, to what is to be installed.

use serde_json::Value;

use super::error::{Result, SetupError};
use super::{access, manifests};
use crate::controllers::{Controller, NAME, Scope};

/// What the user names. A setting that is left out stays as it is installed, or takes its default.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Which controller is meant. Without it, installing means the one that serves everything, and
    /// verifying means all.
    pub scope: Option<Scope>,
    pub image: Option<String>,
    pub pull_policy: Option<String>,
    /// An account that an administrator made, in place of a new `cluster-admin`.
    pub account: Option<String>,
    pub multi_tenant: Option<bool>,
    /// They replace those that are installed.
    pub allowed_sources: Option<Vec<String>>,
    /// Allows a change to a controller that is installed.
    pub upgrade: bool,
}

impl Settings {
    /// These settings, over those of the controller that is installed.
    pub(super) fn over(&self, installed: Option<&Controller>) -> Result<Controller> {
        let choose = |named: &Option<String>, kept: fn(&Controller) -> &String| {
            named.as_ref().or(installed.map(kept)).cloned()
        };
        let scope = installed.map(|it| &it.scope).or(self.scope.as_ref());
        let multi_tenant = self.multi_tenant.or(installed.map(|it| it.multi_tenant));
        let sources = self.allowed_sources.as_ref().or(installed.map(|it| &it.allowed_sources));

        Ok(Controller {
            scope: scope.cloned().unwrap_or_default(),
            image: choose(&self.image, |it| &it.image).ok_or(SetupError::NoImage)?,
            pull_policy: choose(&self.pull_policy, |it| &it.pull_policy)
                .unwrap_or("IfNotPresent".into()),
            account: choose(&self.account, |it| &it.account).unwrap_or(NAME.into()),
            multi_tenant: multi_tenant.unwrap_or(false),
            allowed_sources: sources.cloned().unwrap_or_default(),
        })
    }
}

/// Those that commands need, and that of Stacks.
pub fn all_crds() -> Vec<Value> {
    kadenz_api::crds().into_iter().chain([kadenz_api::stack_crd()]).collect()
}

/// A controller to install.
#[derive(Clone, Debug)]
pub struct Installation {
    pub controller: Controller,
    /// The installed controllers of other scopes.
    pub others: Vec<Controller>,
}

impl Installation {
    /// For a cluster that has no controller.
    pub fn fresh(settings: &Settings) -> Result<Self> {
        Self::beside(settings, Vec::new())
    }

    /// For a cluster that has these controllers. A change that would surprise is refused.
    pub fn beside(settings: &Settings, installed: Vec<Controller>) -> Result<Self> {
        let scope = settings.scope.clone().unwrap_or_default();
        let (same, others): (Vec<_>, Vec<_>) =
            installed.into_iter().partition(|it| it.scope == scope);
        if let Some(other) = others.iter().find(|other| other.scope.overlaps(&scope)) {
            return Err(SetupError::Overlap { controller: other.scope.name() });
        }

        let controller = settings.over(same.first())?;
        if !settings.upgrade && same.first().is_some_and(|installed| *installed != controller) {
            return Err(SetupError::OtherSettings { controller: scope.name() });
        }

        let has_tenants = others.iter().any(|other| other.multi_tenant);
        if has_tenants && same.is_empty() && settings.multi_tenant.is_none() {
            return Err(SetupError::BreaksTenancy);
        }
        Ok(Self { controller, others })
    }

    /// Everything that it takes, in the order of applying.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = all_crds();
        objects.extend(manifests::all(&self.controller));
        if self.others.iter().chain([&self.controller]).all(|it| it.multi_tenant) {
            objects.push(access::edit_role());
        }
        objects
    }
}
