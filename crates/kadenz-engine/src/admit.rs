//! Whether a new spec is allowed, and which plans it runs. KUDO does this in a webhook.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::plan_name::{CLEANUP, DEPLOY, UPDATE, UPGRADE};
use kadenz_api::{Accepted, OperatorVersionSpec, Parameter, reason};
use kadenz_object::{hash, suggest};
use kadenz_render::params;

use crate::fault::{Fault, Origin};
use crate::policy::PackagePolicy;
use crate::values::Values;

/// A spec, beside the last one that was accepted.
pub(crate) struct Proposal<'a> {
    pub spec: &'a OperatorVersionSpec,
    pub values: &'a Values,
    pub last: Option<&'a Accepted>,
    /// The OperatorVersion differs from the last.
    pub upgrade: bool,
    /// On an upgrade, the last OperatorVersion, if it still exists.
    pub earlier: Option<&'a OperatorVersionSpec>,
    pub rollback: bool,
    /// Present if either spec has secret values.
    pub key: Option<&'a [u8]>,
}

impl Proposal<'_> {
    fn is_set_last(&self, name: &str) -> bool {
        self.last.is_some_and(|last| {
            let plain =
                last.parameters.contains_key(name) && !last.defaulted.iter().any(|it| it == name);
            plain || last.secret_parameters.contains_key(name)
        })
    }

    /// Whether the last spec held `text` for `name`; `None` if it held nothing.
    fn held(&self, name: &str, text: &str) -> Option<bool> {
        let last = self.last?;
        let secret = last.secret_parameters.get(name).map(|it| *it == self.seal(name, text));
        secret.or_else(|| last.parameters.get(name).map(|it| it == text))
    }

    fn seal(&self, name: &str, text: &str) -> String {
        hash::short(self.key, &(name, text))
    }

    /// The names whose values were added, altered or removed.
    pub fn changed(&self) -> Vec<String> {
        let altered =
            self.values.texts.iter().filter(|(name, text)| self.held(name, text) != Some(true));
        let before =
            self.last.iter().flat_map(|it| it.parameters.keys().chain(it.secret_parameters.keys()));
        let removed =
            before.filter(|name| self.is_set_last(name) && !self.values.texts.contains_key(*name));
        let names: BTreeSet<_> = altered.map(|(name, _)| name).chain(removed).collect();
        names.into_iter().cloned().collect()
    }

    /// Notes the values in `accepted`. An immutable parameter keeps the default that it began with.
    pub fn pin(&self, accepted: &mut Accepted) {
        let (mut plain, secret) = self.values.split();
        let unset =
            |it: &&Parameter| it.is_immutable() && !self.values.texts.contains_key(&it.name);
        let defaults: BTreeMap<_, _> = (self.spec.parameters.iter().filter(unset))
            .filter_map(|it| Some((it.name.clone(), self.pinned_default(it)?.clone())))
            .collect();
        accepted.defaulted = defaults.keys().cloned().collect();
        plain.extend(defaults);
        accepted.parameters = plain;
        let sealed = secret.iter().map(|(name, text)| (name.clone(), self.seal(name, text)));
        accepted.secret_parameters = sealed.collect();
    }

    fn pinned_default<'p>(&'p self, parameter: &'p Parameter) -> Option<&'p String> {
        let last = self.last.filter(|last| last.defaulted.contains(&parameter.name));
        last.and_then(|last| last.parameters.get(&parameter.name)).or(parameter.default.as_ref())
    }

    /// Every fault of the values, as one.
    pub fn check(&self) -> Result<(), Fault> {
        let unknown = self.values.texts.iter().filter(|(name, text)| {
            self.spec.parameter(name).is_none() && self.held(name, text) != Some(true)
        });
        let mut faults: Vec<_> = unknown
            .map(|(name, _)| self.unknown(name).at(Origin::Parameter(name.clone())))
            .collect();
        for parameter in &self.spec.parameters {
            let fault =
                self.check_value(parameter).and_then(|()| self.check_immutable(parameter)).err();
            faults.extend(fault.map(|fault| fault.at(Origin::Parameter(parameter.name.clone()))));
        }
        if self.last.is_none() && !self.spec.plans.contains_key(DEPLOY) {
            faults.push(invalid(format!("{} has no deploy plan", self.spec.conventional_name())));
        }
        let joined = faults.into_iter().reduce(|mut first, next| {
            first.message = format!("{}; {}", first.message, next.message);
            let more =
                next.hint.filter(|hint| first.hint.as_ref().is_none_or(|it| !it.contains(hint)));
            first.hint = first.hint.into_iter().chain(more).reduce(|a, b| format!("{a}; {b}"));
            first
        });
        joined.map_or(Ok(()), Err)
    }

    fn unknown(&self, name: &str) -> Fault {
        let operator = &self.spec.operator.name;
        let hint = match suggest(name, self.spec.parameters.iter().map(|it| it.name.as_str())) {
            Some(close) => format!("did you mean {close}?"),
            None => "`kadenz package list parameters` shows those that it has".into(),
        };
        invalid(format!("{operator} has no parameter {name}")).hint(hint)
    }

    fn check_value(&self, parameter: &Parameter) -> Result<(), Fault> {
        let name = &parameter.name;
        let secret = self.values.secret.contains(name);
        match self.values.texts.get(name).filter(|text| !text.is_empty()) {
            Some(_) if parameter.secret && !secret => Err(invalid(format!(
                "parameter {name} is secret, so spec.parameters may not hold it"
            ))
            .hint("put it in a Secret, and name that in spec.parametersFrom")),
            Some(text) => {
                let mut parameter = parameter.clone();
                parameter.secret |= secret;
                params::check(&parameter, text)
                    .map_err(|message| invalid(message).hint(format!("give {name} another value")))
            }
            None if parameter.is_required() && parameter.default.is_none() => {
                Err(invalid(format!("parameter {name} is required, and has no value"))
                    .hint(format!("set it, as in `-p {name}=…`")))
            }
            None => Ok(()),
        }
    }

    fn check_immutable(&self, parameter: &Parameter) -> Result<(), Fault> {
        let name = &parameter.name;
        if !parameter.is_immutable() || self.last.is_none() {
            return Ok(());
        }
        let set = self.values.texts.get(name);
        let now = set.or(self.pinned_default(parameter)).map_or("", String::as_str);
        let before = if self.upgrade {
            self.earlier.map(|it| it.parameter(name))
        } else {
            Some(Some(parameter))
        };
        let default_before =
            before.flatten().and_then(|it| it.default.as_deref()).unwrap_or_default();
        let same = self.held(name, now).unwrap_or(before.is_none() || now == default_before);
        match before {
            Some(Some(before)) if !before.is_immutable() && (same || set.is_some()) => Ok(()),
            Some(None) if set.is_some() || self.rollback => Ok(()),
            Some(before) if before.is_none_or(|it| !it.is_immutable()) => Err(invalid(format!(
                "parameter {name} is immutable from this version on, and needs a value"
            ))
            .hint(format!("set it, as in `-p {name}=…`"))),
            _ if same => Ok(()),
            _ => {
                Err(invalid(format!("parameter {name} is immutable, and its value cannot change"))
                    .hint("restore the value, or install a new Instance"))
            }
        }
    }

    /// The plans that bring the Instance to this spec, in order. `is_whole` says that
    /// any object may have changed, as with new patches.
    pub fn plans(&self, is_whole: bool) -> Result<Vec<String>, Fault> {
        let Some(last) = self.last.filter(|last| last.deployed) else {
            return Ok(vec![DEPLOY.into()]);
        };
        if self.upgrade || !last.upgraded {
            return Ok(vec![first_of(self.spec, &[UPGRADE, UPDATE])]);
        }
        let changed = self.changed();
        let changed: Vec<_> = changed.iter().filter_map(|name| self.spec.parameter(name)).collect();
        let triggers: BTreeSet<_> =
            changed.iter().map(|it| it.trigger.as_str()).filter(|it| !it.is_empty()).collect();
        if let Some(missing) = triggers.iter().find(|plan| !self.spec.plans.contains_key(**plan)) {
            return Err(invalid(format!(
                "a changed parameter triggers plan {missing}, which the package lacks"
            )));
        }
        if triggers.len() > 1 && !self.rollback {
            let plans = Vec::from_iter(triggers).join(", ");
            return Err(invalid(format!(
                "the changed parameters trigger different plans: {plans}"
            ))
            .hint("change them one plan at a time"));
        }
        let mut plans = Vec::new();
        if is_whole {
            plans.push(plan_for_everything(self.spec));
        }
        if changed.iter().any(|it| it.trigger.is_empty()) {
            plans.push(first_of(self.spec, &[UPDATE]));
        }
        plans.extend(triggers.into_iter().map(String::from));
        Ok(plans)
    }
}

/// The first of `plans` that exists, else `deploy`.
pub(crate) fn first_of(spec: &OperatorVersionSpec, plans: &[&str]) -> String {
    plans.iter().copied().find(|plan| spec.plans.contains_key(*plan)).unwrap_or(DEPLOY).into()
}

/// The plan that applies every object again. That is `deploy`, unless it would rerun install hooks.
fn plan_for_everything(spec: &OperatorVersionSpec) -> String {
    first_of(spec, if PackagePolicy::of(spec).has_install_hooks { &[UPDATE] } else { &[] })
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new(reason::INVALID_SPEC, message)
}

/// Checks that `plan` may be triggered by hand.
pub fn check_manual_plan(spec: &OperatorVersionSpec, plan: &str) -> Result<(), Fault> {
    if plan == CLEANUP {
        return Err(invalid("plan cleanup cannot be triggered")
            .hint("it runs when the Instance is uninstalled"));
    }
    if spec.plans.contains_key(plan) {
        return Ok(());
    }
    let plans: Vec<_> = spec.plans.keys().map(String::as_str).filter(|it| *it != CLEANUP).collect();
    Err(invalid(format!("{} has no plan {plan}", spec.conventional_name()))
        .hint(format!("its plans are {}", plans.join(", "))))
}
